#include "textflag.h"

// WIDEN extends the values at SI, of this width, to the CX at DI.
#define WIDEN(extend, width, loop) \
loop:                              \
	extend  (SI), Y0;              \
	extend  (4*width)(SI), Y1;     \
	VMOVDQU Y0, (DI);              \
	VMOVDQU Y1, 32(DI);            \
	ADDQ    $(8*width), SI;        \
	ADDQ    $64, DI;               \
	SUBQ    $8, CX;                \
	JNZ     loop;                  \
	VZEROUPPER;                    \
	RET

// BEGIN starts a loop with four of a in Y0 and four of b in Y1. Y4 and Y5 start as zero. dst's length is a positive
// multiple of 4.
#define BEGIN \
	MOVQ    dst_base+0(FP), DI; \
	MOVQ    dst_len+8(FP), CX;  \
	MOVQ    a_base+24(FP), SI;  \
	MOVQ    b_base+48(FP), DX;  \
	XORQ    BX, BX;             \
	VPXOR   Y4, Y4, Y4;         \
	VPXOR   Y5, Y5, Y5;         \
loop:                           \
	VMOVDQU (SI)(BX*8), Y0;     \
	VMOVDQU (DX)(BX*8), Y1

// END stores the results, which are in Y2.
#define END \
	VMOVDQU Y2, (DI)(BX*8); \
	ADDQ    $4, BX;         \
	CMPQ    BX, CX;         \
	JB      loop

// ANY sets AX to the OR of the four lanes of y, whose low half is x.
#define ANY(y, x) \
	VEXTRACTI128 $1, y, X0;    \
	VPOR         X0, x, x;     \
	VPSHUFD      $0x4E, x, X0; \
	VPOR         X0, x, x;     \
	VMOVQ        x, AX

// func widenAVX2(dst []int64, values unsafe.Pointer, width int)
// The length is a positive multiple of 8.
TEXT ·widenAVX2(SB), NOSPLIT, $0-40
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ values+24(FP), SI
	CMPQ width+32(FP), $2
	JEQ  two
	JGT  four
	WIDEN(VPMOVSXBQ, 1, one)
	WIDEN(VPMOVSXWQ, 2, two)
	WIDEN(VPMOVSXDQ, 4, four)

// func addAVX2(dst, a, b []int64) (overflow int64)
TEXT ·addAVX2(SB), NOSPLIT, $0-80
	BEGIN
	VPADDQ Y1, Y0, Y2
	VPXOR  Y2, Y0, Y0
	VPXOR  Y2, Y1, Y1
	VPAND  Y1, Y0, Y0
	VPOR   Y0, Y4, Y4
	END
	ANY(Y4, X4)
	MOVQ   AX, overflow+72(FP)
	VZEROUPPER
	RET

// func subtractAVX2(dst, a, b []int64) (overflow int64)
TEXT ·subtractAVX2(SB), NOSPLIT, $0-80
	BEGIN
	VPSUBQ Y1, Y0, Y2
	VPXOR  Y0, Y1, Y1
	VPXOR  Y2, Y0, Y0
	VPAND  Y1, Y0, Y0
	VPOR   Y0, Y4, Y4
	END
	ANY(Y4, X4)
	MOVQ   AX, overflow+72(FP)
	VZEROUPPER
	RET

// func multiplyAVX2(dst, a, b []int64) (left, right int64)
// AVX2 multiplies halves. The product is low*low + (high*low + low*high)<<32.
TEXT ·multiplyAVX2(SB), NOSPLIT, $0-88
	VPXOR    Y7, Y7, Y7
	BEGIN
	VPSRLQ   $32, Y0, Y2
	VPSRLQ   $32, Y1, Y3
	VPMULUDQ Y1, Y2, Y2
	VPMULUDQ Y0, Y3, Y3
	VPADDQ   Y3, Y2, Y2
	VPSLLQ   $32, Y2, Y2
	VPMULUDQ Y1, Y0, Y3
	VPADDQ   Y3, Y2, Y2
	VPCMPGTQ Y0, Y7, Y3
	VPXOR    Y3, Y0, Y0
	VPOR     Y0, Y4, Y4
	VPCMPGTQ Y1, Y7, Y3
	VPXOR    Y3, Y1, Y1
	VPOR     Y1, Y5, Y5
	END
	ANY(Y4, X4)
	MOVQ     AX, left+72(FP)
	ANY(Y5, X5)
	MOVQ     AX, right+80(FP)
	VZEROUPPER
	RET
