#include "go_asm.h"
#include "textflag.h"

// SWAP replaces a hash with the start that a table has for it, and stores the start SI there.
#define SWAP(hash, table) \
	SHRQ    $(64-const_prefixTableBits), hash; \
	MOVL    SI, R13;                           \
	SUBW    table(R15)(hash*2), R13;           \
	MOVW    SI, table(R15)(hash*2);            \
	MOVWLZX R13, R13;                          \
	MOVQ    SI, hash;                          \
	SUBQ    R13, hash

DATA multiplier<>+0(SB)/8, $0x9E3779B97F4A7C15
GLOBL multiplier<>(SB), RODATA|NOPTR, $8

// func prefixesAVX2(e *PrefixEncoder, dst []byte, offsets []int32, first int, data []byte) (values, bytes int)
// It encodes values as appendElements does, but stops before one that a long literal precedes.
TEXT ·prefixesAVX2(SB), NOSPLIT, $0-104
	MOVQ e+0(FP), R15
	MOVQ dst_base+8(FP), DI
	MOVQ offsets_base+32(FP), R8
	MOVQ data_base+64(FP), R9
	MOVQ PrefixEncoder_encoded(R15), R14
	XORL CX, CX

value:
	MOVL       (R8)(CX*4), SI
	MOVL       4(R8)(CX*4), DX
	SUBL       SI, DX
	SUBQ       first+56(FP), SI              // the value's start
	LEAQ       const_maxShortLiteral(R14), AX
	CMPQ       SI, AX
	JA         done
	XORL       AX, AX
	SUBL       $8, DX
	CMOVLLT    AX, DX
	ADDQ       R9, DX                        // data, moved by the place of the value's last word
	PREFETCHT0 512(R9)(SI*1)
	MOVQ       (R9)(SI*1), AX
	MOVQ       (DX)(SI*1), BX
	VMOVDQU    (R9)(SI*1), Y0
	MOVQ       AX, R10
	IMULQ      multiplier<>(SB), R10
	MOVQ       8(R9)(SI*1), R11
	SHLQ       $32, R11
	ADDQ       R10, R11
	IMULQ      multiplier<>(SB), R11
	MOVQ       BX, R12
	IMULQ      multiplier<>(SB), R12
	SWAP(R10, PrefixEncoder_by8)
	SWAP(R11, PrefixEncoder_by12)
	SWAP(R12, PrefixEncoder_byEnd)
	CMPQ       AX, (R9)(R11*1)
	CMOVQEQ    R11, R10
	XORQ       (R9)(R12*1), AX
	XORQ       (DX)(R12*1), BX
	ORQ        AX, BX
	CMOVQEQ    R12, R10
	VPCMPEQB   (R9)(R10*1), Y0, Y0
	VPMOVMSKB  Y0, AX
	NOTL       AX
	TZCNTL     AX, AX
	MOVL       4(R8)(CX*4), DX
	SUBL       (R8)(CX*4), DX
	CMPL       AX, DX
	CMOVLHI    DX, AX                        // the match's length
	MOVQ       SI, BX
	SUBQ       R10, BX                       // and its distance
	JZ         next
	CMPL       AX, $const_minPrefix
	JB         next

	// An empty literal is written too, and then overwritten.
	MOVQ    SI, DX
	SUBQ    R14, DX
	LEAL    -4(DX*4), R10
	MOVB    R10, (DI)
	VMOVDQU (R9)(R14*1), Y1
	VMOVDQU Y1, 1(DI)
	CMPQ    DX, $32
	JBE     copy
	VMOVDQU 32(R9)(R14*1), Y1
	VMOVDQU Y1, 33(DI)

copy:
	CMPQ DX, $1
	SBBQ $-1, DX
	LEAQ (SI)(AX*1), R14
	SHLL $8, BX
	LEAL (const_copy16Tag-4)(BX)(AX*4), BX
	MOVL BX, (DI)(DX*1)
	LEAQ 3(DI)(DX*1), DI

next:
	INCQ CX
	LEAQ 1(CX), AX
	CMPQ AX, offsets_len+40(FP)
	JB   value

done:
	MOVQ R14, PrefixEncoder_encoded(R15)
	MOVQ CX, values+88(FP)
	SUBQ dst_base+8(FP), DI
	MOVQ DI, bytes+96(FP)
	VZEROUPPER
	RET
