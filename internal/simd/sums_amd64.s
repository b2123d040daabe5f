#include "textflag.h"

// SUMS unpacks the eight values at SI, adds Y4 to each, and leaves their running sums in Y0. Y10 to Y13 hold the width's
// unpacking, and Y14 its mask. DX is the width, and BX half of it.
#define SUMS \
	VMOVDQU     (SI), X0;               \
	VINSERTI128 $1, (SI)(BX*1), Y0, Y0; \
	ADDQ        DX, SI;                 \
	VPSHUFB     Y11, Y0, Y1;            \
	VPSHUFB     Y10, Y0, Y0;            \
	VPSRLVD     Y12, Y0, Y0;            \
	VPSLLVD     Y13, Y1, Y1;            \
	VPOR        Y1, Y0, Y0;             \
	VPAND       Y14, Y0, Y0;            \
	VPADDD      Y4, Y0, Y0;             \
	VPSLLDQ     $4, Y0, Y1;             \
	VPADDD      Y1, Y0, Y0;             \
	VPSLLDQ     $8, Y0, Y1;             \
	VPADDD      Y1, Y0, Y0;             \
	VPSHUFD     $0xFF, Y0, Y1;          \
	VPERM2I128  $0x08, Y1, Y1, Y1;      \
	VPADDD      Y1, Y0, Y0

// CARRY adds the last sum so far, which is in each lane of Y5, to Y0, and brings Y5 up to date. Y6 picks the last lane.
#define CARRY \
	VPERMD Y0, Y6, Y1; \
	VPADDD Y5, Y0, Y0; \
	VPADDD Y1, Y5, Y5

#define NEXT(BYTES, LOOP) \
	ADDQ $BYTES, DI; \
	DECL CX;         \
	JNZ  LOOP;       \
	VZEROUPPER;      \
	RET

// func sumPackedAVX2(dst unsafe.Pointer, size uintptr, src *byte, width uint, how *unpacking, least, last int64)
TEXT ·sumPackedAVX2(SB), NOSPLIT, $0-56
	MOVQ         dst+0(FP), DI
	MOVQ         size+8(FP), R8
	MOVQ         src+16(FP), SI
	MOVQ         width+24(FP), DX
	MOVQ         how+32(FP), AX
	VMOVDQU      (AX), Y10
	VMOVDQU      32(AX), Y11
	VMOVDQU      64(AX), Y12
	VMOVDQU      96(AX), Y13
	VPBROADCASTD 128(AX), Y14
	MOVQ         DX, BX
	SHRQ         $1, BX
	MOVL         $8, CX
	VMOVQ        least+40(FP), X4
	VMOVQ        last+48(FP), X5
	CMPQ         R8, $8
	JEQ          size8

	VPBROADCASTD X4, Y4
	VPBROADCASTD X5, Y5
	VPCMPEQD     Y6, Y6, Y6
	CMPQ         R8, $2
	JEQ          size2
	JLT          size1

loop4:
	SUMS
	CARRY
	VMOVDQU Y0, (DI)
	NEXT(32, loop4)

size2:
	VPSRLD $16, Y6, Y7

loop2:
	SUMS
	CARRY
	VPAND        Y7, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKUSDW    X1, X0, X0
	VMOVDQU      X0, (DI)
	NEXT(16, loop2)

size1:
	VPSRLD $24, Y6, Y7

loop1:
	SUMS
	CARRY
	VPAND        Y7, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKUSDW    X1, X0, X0
	VPACKUSWB    X0, X0, X0
	VMOVQ        X0, (DI)
	NEXT(8, loop1)

	// Only the packed bits are summed in 32 bits. Y5 and Y6 hold the last sum plus 1 to 8 times least, and Y7 eight times least.
size8:
	VPBROADCASTQ X4, Y4
	VPBROADCASTQ X5, Y5
	VPSLLDQ      $8, Y4, Y0
	VPADDQ       Y4, Y0, Y0
	VPADDQ       Y0, Y5, Y5
	VPSLLQ       $1, Y4, Y0
	VPERM2I128   $0x08, Y0, Y0, Y0
	VPADDQ       Y0, Y5, Y5
	VPSLLQ       $2, Y4, Y6
	VPADDQ       Y5, Y6, Y6
	VPSLLQ       $3, Y4, Y7
	VPXOR        Y4, Y4, Y4

loop8:
	SUMS
	VEXTRACTI128 $1, Y0, X1
	VPMOVZXDQ    X0, Y0
	VPMOVZXDQ    X1, Y1
	VPERMQ       $0xFF, Y1, Y2
	VPADDQ       Y5, Y0, Y0
	VPADDQ       Y6, Y1, Y1
	VMOVDQU      Y0, (DI)
	VMOVDQU      Y1, 32(DI)
	VPADDQ       Y7, Y2, Y2
	VPADDQ       Y2, Y5, Y5
	VPADDQ       Y2, Y6, Y6
	NEXT(64, loop8)
