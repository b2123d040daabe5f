#include "go_asm.h"
#include "textflag.h"

// func numberAVX2(s *ShortStrings, numbers, offsets []int32, data []byte, start, from int) bool
TEXT ·numberAVX2(SB), NOSPLIT, $0-97
	MOVQ s+0(FP), R15
	MOVQ numbers_base+8(FP), DI
	MOVQ offsets_base+32(FP), R8
	MOVQ data_base+56(FP), SI
	SUBQ start+80(FP), SI
	MOVQ from+88(FP), CX
	MOVQ ShortStrings_slots(R15), R9
	MOVQ ShortStrings_slots+8(R15), R10
	DECQ R10
	MOVQ ShortStrings_keys(R15), R11
	LEAQ ·keyMasks(SB), R12
	MOVQ numbers_len+16(FP), R13
	MOVB $1, ret+96(FP)

row:
	MOVL         (R8)(CX*4), AX
	MOVL         4(R8)(CX*4), BX
	SUBL         AX, BX
	CMPL         BX, $const_keyBytes
	JAE          long
	SHLL         $6, BX
	PREFETCHT0   1024(SI)(AX*1)
	VMOVDQU      (SI)(AX*1), Y0
	VPAND        (R12)(BX*1), Y0, Y0
	VPOR         32(R12)(BX*1), Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VAESENC      X1, X0, X2            // Three rounds of AES make the hash.
	VAESENC      X0, X2, X2
	VAESENC      X0, X2, X2
	VMOVD        X2, DX

probe:
	ANDL   R10, DX
	MOVL   (R9)(DX*4), AX
	SUBL   $1, AX
	JB     insert
	MOVQ   AX, BX
	SHLQ   $5, BX
	VPXOR  (R11)(BX*1), Y0, Y1
	VPTEST Y1, Y1
	JNZ    collision

found:
	MOVL AX, (DI)(CX*4)
	INCQ CX
	CMPQ CX, R13
	JB   row

done:
	VZEROUPPER
	RET

collision:
	INCL DX
	JMP  probe

insert:
	MOVQ    ShortStrings_count(R15), AX
	MOVQ    AX, BX
	SHLQ    $5, BX
	VMOVDQU Y0, (R11)(BX*1)
	MOVQ    ShortStrings_firsts(R15), BX
	MOVL    CX, (BX)(AX*4)
	LEAQ    1(AX), BX
	MOVL    BX, (R9)(DX*4)
	MOVQ    BX, ShortStrings_count(R15)
	CMPQ    BX, ShortStrings_keys+8(R15)
	JB      found
	JMP     done

long:
	MOVB $0, ret+96(FP)
	JMP  done
