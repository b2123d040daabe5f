#include "textflag.h"

// OCTET writes eight rows for the low byte of AX, and keeps those of its set bits. Y0 holds the row of its bit 0.
#define OCTET \
	MOVBLZX AX, BX;              \
	SHRQ    $8, AX;              \
	SHLL    $6, BX;              \
	VPADDD  (R8)(BX*1), Y0, Y3;  \
	VMOVDQU Y3, (DI)(DX*4);      \
	ADDQ    32(R8)(BX*1), DX;    \
	VPADDD  Y1, Y0, Y0

// func listRowsAVX2(rows []int32, bitmap []byte, first int32) int
// The bitmap is a positive multiple of eight bytes.
TEXT ·listRowsAVX2(SB), NOSPLIT, $0-64
	MOVQ         rows_base+0(FP), DI
	MOVQ         bitmap_base+24(FP), SI
	MOVQ         bitmap_len+32(FP), CX
	MOVL         first+48(FP), AX
	VMOVD        AX, X0
	VPBROADCASTD X0, Y0
	MOVL         $8, AX
	VMOVD        AX, X1
	VPBROADCASTD X1, Y1
	VPSLLD       $3, Y1, Y2
	LEAQ         ·setBits(SB), R8
	XORL         DX, DX

loop:
	MOVQ  (SI), AX
	TESTQ AX, AX
	JZ    none
	OCTET
	OCTET
	OCTET
	OCTET
	OCTET
	OCTET
	OCTET
	OCTET

next:
	ADDQ $8, SI
	SUBQ $8, CX
	JNZ  loop
	MOVQ DX, ret+56(FP)
	VZEROUPPER
	RET

none:
	VPADDD Y2, Y0, Y0
	JMP    next
