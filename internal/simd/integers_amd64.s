#include "textflag.h"

// FOLD32 combines the eight 32-bit lanes of y, whose low half is x, into the first. It overwrites X15.
#define FOLD32(op, y, x) \
	VEXTRACTI128 $1, y, X15;    \
	op           X15, x, x;     \
	VPSHUFD      $0x4E, x, X15; \
	op           X15, x, x;     \
	VPSHUFD      $0xB1, x, X15; \
	op           X15, x, x

// func bounds32AVX2(values []int32) (least, greatest int32)
// There are at least 8 values. The last 8 come first, and may be read twice.
TEXT ·bounds32AVX2(SB), NOSPLIT, $0-32
	MOVQ    values_base+0(FP), SI
	MOVQ    values_len+8(FP), CX
	LEAQ    -32(SI)(CX*4), DX
	VMOVDQU (DX), Y0
	VMOVDQU Y0, Y1

loop:
	VMOVDQU (SI), Y2
	VPMINSD Y2, Y0, Y0
	VPMAXSD Y2, Y1, Y1
	ADDQ    $32, SI
	CMPQ    SI, DX
	JB      loop

	FOLD32(VPMINSD, Y0, X0)
	FOLD32(VPMAXSD, Y1, X1)
	VMOVD X0, AX
	VMOVD X1, BX
	MOVL  AX, least+24(FP)
	MOVL  BX, greatest+28(FP)
	VZEROUPPER
	RET

// func sum32AVX2(values []int32) int64
// The length is a positive multiple of 8.
TEXT ·sum32AVX2(SB), NOSPLIT, $0-32
	MOVQ  values_base+0(FP), SI
	MOVQ  values_len+8(FP), CX
	VPXOR Y0, Y0, Y0

loop:
	VPMOVSXDQ (SI), Y1
	VPMOVSXDQ 16(SI), Y2
	VPADDQ    Y1, Y2, Y1
	VPADDQ    Y1, Y0, Y0
	ADDQ      $32, SI
	SUBQ      $8, CX
	JNZ       loop

	VEXTRACTI128 $1, Y0, X1
	VPADDQ       X1, X0, X0
	VPSHUFD      $0x4E, X0, X1
	VPADDQ       X1, X0, X0
	VMOVQ        X0, ret+24(FP)
	VZEROUPPER
	RET

// SUMMARIZE takes four words into their lanes' bounds and sums.
#define SUMMARIZE(words, least, greatest, sum) \
	VMOVDQU   words, Y6;                  \
	VPCMPGTQ  Y6, least, Y7;              \
	VPCMPGTQ  greatest, Y6, Y8;           \
	VBLENDVPD Y7, Y6, least, least;       \
	VBLENDVPD Y8, Y6, greatest, greatest; \
	VPADDQ    Y6, sum, sum

// func summarize64AVX2(lanes *[3][8]int64, words []int64)
// The length is a positive multiple of 8. Lane i gets the least, the greatest and the sum of the words at i mod 8.
TEXT ·summarize64AVX2(SB), NOSPLIT, $0-32
	MOVQ    lanes+0(FP), DI
	MOVQ    words_base+8(FP), SI
	MOVQ    words_len+16(FP), CX
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	VMOVDQU Y0, Y2
	VMOVDQU Y1, Y3
	VPXOR   Y4, Y4, Y4
	VPXOR   Y5, Y5, Y5

loop:
	PREFETCHT0 1024(SI)
	SUMMARIZE((SI), Y0, Y2, Y4)
	SUMMARIZE(32(SI), Y1, Y3, Y5)
	ADDQ $64, SI
	SUBQ $8, CX
	JNZ  loop

	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	VMOVDQU Y2, 64(DI)
	VMOVDQU Y3, 96(DI)
	VMOVDQU Y4, 128(DI)
	VMOVDQU Y5, 160(DI)
	VZEROUPPER
	RET

// func risesAVX2(values []int32) bool
// The length is one more than a positive multiple of 8.
TEXT ·risesAVX2(SB), NOSPLIT, $0-25
	MOVQ  values_base+0(FP), SI
	MOVQ  values_len+8(FP), CX
	DECQ  CX
	VPXOR Y0, Y0, Y0

loop:
	VMOVDQU  (SI), Y1
	VPCMPGTD 4(SI), Y1, Y1
	VPOR     Y1, Y0, Y0
	ADDQ     $32, SI
	SUBQ     $8, CX
	JNZ      loop

	VPTEST Y0, Y0
	SETEQ  ret+24(FP)
	VZEROUPPER
	RET

// func deltas32AVX2(dst, values []int32)
// The length of dst is a positive multiple of 8.
TEXT ·deltas32AVX2(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ values_base+24(FP), SI

loop:
	PREFETCHT0 2048(SI)
	VMOVDQU    4(SI), Y0
	VPSUBD     (SI), Y0, Y0
	VMOVDQU    Y0, (DI)
	ADDQ       $32, SI
	ADDQ       $32, DI
	SUBQ       $8, CX
	JNZ        loop

	VZEROUPPER
	RET

// func deltas64AVX2(dst []int32, values []int64) (fits bool)
// The length of dst is a positive multiple of 8.
TEXT ·deltas64AVX2(SB), NOSPLIT, $0-49
	MOVQ  dst_base+0(FP), DI
	MOVQ  dst_len+8(FP), CX
	MOVQ  values_base+24(FP), SI
	VPXOR Y4, Y4, Y4

loop:
	PREFETCHT0 2048(SI)
	VMOVDQU    8(SI), Y0
	VMOVDQU    40(SI), Y1
	VPSUBQ     (SI), Y0, Y0
	VPSUBQ     32(SI), Y1, Y1
	VSHUFPS    $0x88, Y1, Y0, Y2 // the low halves
	VSHUFPS    $0xDD, Y1, Y0, Y3 // the high halves, which must only repeat the sign
	VPSRAD     $31, Y2, Y0
	VPXOR      Y0, Y3, Y3
	VPOR       Y3, Y4, Y4
	VPERMQ     $0xD8, Y2, Y2
	VMOVDQU    Y2, (DI)
	ADDQ       $64, SI
	ADDQ       $32, DI
	SUBQ       $8, CX
	JNZ        loop

	VPTEST Y4, Y4
	SETEQ  fits+48(FP)
	VZEROUPPER
	RET

// func narrow128AVX2(dst []int64, values [][2]int64) (fits bool)
// The length is a positive multiple of 4.
TEXT ·narrow128AVX2(SB), NOSPLIT, $0-49
	MOVQ  dst_base+0(FP), DI
	MOVQ  dst_len+8(FP), CX
	MOVQ  values_base+24(FP), SI
	VPXOR Y4, Y4, Y4
	VPXOR Y5, Y5, Y5

loop:
	PREFETCHT0  2048(SI)
	VMOVDQU     (SI), Y0
	VPUNPCKLQDQ 32(SI), Y0, Y2
	VPUNPCKHQDQ 32(SI), Y0, Y3
	VPCMPGTQ    Y2, Y5, Y0
	VPXOR       Y0, Y3, Y3
	VPOR        Y3, Y4, Y4
	VPERMQ      $0xD8, Y2, Y2
	VMOVDQU     Y2, (DI)
	ADDQ        $64, SI
	ADDQ        $32, DI
	SUBQ        $4, CX
	JNZ         loop

	VPTEST Y4, Y4
	SETEQ  fits+48(FP)
	VZEROUPPER
	RET
