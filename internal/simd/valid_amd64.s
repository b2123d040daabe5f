#include "textflag.h"

// KEEP stores the words of a vector whose bits, of the four in a register, are set.
#define KEEP(words, set) \
	SHLL    $5, set;          \
	VMOVDQU (R9)(set*1), Y2;  \
	VPERMD  words, Y2, Y2;    \
	VMOVDQU Y2, (DI)(DX*8);   \
	POPCNTL set, set;         \
	ADDQ    set, DX

// func keepSetAVX2(dst, values []int64, bitmap []byte) (count int)
// There are eight values for each of one or more bytes.
TEXT ·keepSetAVX2(SB), NOSPLIT, $0-80
	MOVQ dst_base+0(FP), DI
	MOVQ values_base+24(FP), SI
	MOVQ bitmap_base+48(FP), R8
	MOVQ bitmap_len+56(FP), CX
	LEAQ ·setLanes(SB), R9
	XORL DX, DX

loop:
	PREFETCHT0 2048(SI)
	MOVBLZX    (R8), AX
	MOVL       AX, BX
	ANDL       $15, AX
	SHRL       $4, BX
	VMOVDQU    (SI), Y0
	VMOVDQU    32(SI), Y1
	KEEP(Y0, AX)
	KEEP(Y1, BX)
	ADDQ $64, SI
	INCQ R8
	DECQ CX
	JNZ  loop

	MOVQ DX, count+72(FP)
	VZEROUPPER
	RET
