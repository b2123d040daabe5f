#include "textflag.h"

// TEST sets each lane of R in which the value at OFFSET passes. Y0 holds from, and Y1 count.
#define TEST(SUB, CMP, OFFSET, R) \
	VMOVDQU OFFSET(SI), R; \
	SUB     Y0, R, R;      \
	CMP     R, Y1, R

// NEXT stores the 32 bits in AX, and goes on to the values after so many BYTES.
#define NEXT(BYTES, LOOP) \
	XORL DX, AX;      \
	MOVL AX, (DI);    \
	ADDQ $BYTES, SI;  \
	ADDQ $4, DI;      \
	SUBQ $4, CX;      \
	JNZ  LOOP;        \
	VZEROUPPER;       \
	RET

// QUAD adds the results of four 64-bit values to AX.
#define QUAD(OFFSET, SHIFT) \
	TEST(VPSUBQ, VPCMPGTQ, OFFSET, Y2); \
	VMOVMSKPD Y2, BX;                   \
	SHLL      $SHIFT, BX;               \
	ORL       BX, AX

// OCTET adds the results of eight 32-bit values to AX.
#define OCTET(OFFSET, SHIFT) \
	TEST(VPSUBD, VPCMPGTD, OFFSET, Y2); \
	VMOVMSKPS Y2, BX;                   \
	SHLL      $SHIFT, BX;               \
	ORL       BX, AX

// func inRangeAVX2(bitmap []byte, values unsafe.Pointer, size uintptr, from, count int64, flip uint32)
// Cached columns are seldom in the processor's cache, and its own prefetching stops at the end of each page.
TEXT ·inRangeAVX2(SB), NOSPLIT, $0-60
	MOVQ  bitmap_base+0(FP), DI
	MOVQ  bitmap_len+8(FP), CX
	MOVQ  values+24(FP), SI
	MOVQ  size+32(FP), AX
	VMOVQ from+40(FP), X0
	VMOVQ count+48(FP), X1
	MOVL  flip+56(FP), DX
	CMPQ  AX, $2
	JEQ   size2
	JLT   size1
	CMPQ  AX, $4
	JEQ   size4

	VPBROADCASTQ X0, Y0
	VPBROADCASTQ X1, Y1

loop8:
	PREFETCHT0 4096(SI)
	PREFETCHT0 4160(SI)
	PREFETCHT0 4224(SI)
	PREFETCHT0 4288(SI)
	XORL       AX, AX
	QUAD(0, 0)
	QUAD(32, 4)
	QUAD(64, 8)
	QUAD(96, 12)
	QUAD(128, 16)
	QUAD(160, 20)
	QUAD(192, 24)
	QUAD(224, 28)
	NEXT(256, loop8)

size4:
	VPBROADCASTD X0, Y0
	VPBROADCASTD X1, Y1

loop4:
	PREFETCHT0 4096(SI)
	PREFETCHT0 4160(SI)
	XORL       AX, AX
	OCTET(0, 0)
	OCTET(32, 8)
	OCTET(64, 16)
	OCTET(96, 24)
	NEXT(128, loop4)

size2:
	VPBROADCASTW X0, Y0
	VPBROADCASTW X1, Y1

loop2:
	PREFETCHT0 4096(SI)
	TEST(VPSUBW, VPCMPGTW, 0, Y2)
	TEST(VPSUBW, VPCMPGTW, 32, Y3)
	VPACKSSWB  Y3, Y2, Y2
	VPERMQ     $0xD8, Y2, Y2
	VPMOVMSKB  Y2, AX
	NEXT(64, loop2)

size1:
	VPBROADCASTB X0, Y0
	VPBROADCASTB X1, Y1

loop1:
	TEST(VPSUBB, VPCMPGTB, 0, Y2)
	VPMOVMSKB Y2, AX
	NEXT(32, loop1)
