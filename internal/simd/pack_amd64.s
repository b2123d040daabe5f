#include "textflag.h"

DATA pairNumbers<>+0(SB)/8, $0
DATA pairNumbers<>+8(SB)/8, $1
DATA pairNumbers<>+16(SB)/8, $2
DATA pairNumbers<>+24(SB)/8, $3
GLOBL pairNumbers<>(SB), RODATA|NOPTR, $32

// func packAVX2(dst []byte, values []int32, base int32, width int)
// The length is a positive multiple of 8, and eight values make width whole bytes. They are joined in four pairs. Each
// pair is stored as a word at the byte where it starts, above the last bits of the pair before.
TEXT ·packAVX2(SB), NOSPLIT, $0-64
	MOVQ         dst_base+0(FP), DI
	MOVQ         values_base+24(FP), SI
	MOVQ         values_len+32(FP), CX
	MOVL         base+48(FP), AX
	MOVQ         width+56(FP), DX
	VMOVD        AX, X8
	VPBROADCASTD X8, Y8
	CMPQ         DX, $1
	JEQ          bits

	VMOVQ        DX, X9
	VPBROADCASTQ X9, Y9                       // width
	VPADDQ       Y9, Y9, Y11
	VPMULUDQ     pairNumbers<>(SB), Y11, Y10
	VPSLLQ       $61, Y10, Y10
	VPSRLQ       $61, Y10, Y10                // the bit at which each pair starts in its byte
	VPSUBQ       Y10, Y11, Y11                // the bits of the pair before that are in earlier bytes
	VPXOR        Y12, Y12, Y12
	MOVQ         DX, R8
	SHRQ         $2, R8                       // R8, R9 and R10 are the bytes at which pairs 1, 2 and 3 start
	MOVQ         DX, R9
	SHRQ         $1, R9
	LEAQ         (DX)(DX*2), R10
	SHRQ         $2, R10

pairs:
	VMOVDQU      (SI), Y0
	VPSUBD       Y8, Y0, Y0
	VPSRLQ       $32, Y0, Y1
	VPBLENDD     $0xAA, Y12, Y0, Y0
	VPSLLVQ      Y9, Y1, Y1
	VPOR         Y1, Y0, Y0
	VPERMQ       $0x90, Y0, Y1
	VPSLLVQ      Y10, Y0, Y0
	VPSRLVQ      Y11, Y1, Y1
	VPOR         Y1, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VMOVQ        X0, (DI)
	VMOVHPS      X0, (DI)(R8*1)
	VMOVQ        X1, (DI)(R9*1)
	VMOVHPS      X1, (DI)(R10*1)
	ADDQ         $32, SI
	ADDQ         DX, DI
	SUBQ         $8, CX
	JNZ          pairs

	VZEROUPPER
	RET

bits:
	VMOVDQU   (SI), Y0
	VPSUBD    Y8, Y0, Y0
	VPSLLD    $31, Y0, Y0
	VMOVMSKPS Y0, AX
	MOVB      AX, (DI)
	ADDQ      $32, SI
	INCQ      DI
	SUBQ      $8, CX
	JNZ       bits

	VZEROUPPER
	RET
