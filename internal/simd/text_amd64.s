#include "textflag.h"

// func isASCIIAVX2(text []byte) bool
// The length is a positive multiple of 64.
TEXT ·isASCIIAVX2(SB), NOSPLIT, $0-25
	MOVQ  text_base+0(FP), SI
	MOVQ  text_len+8(FP), CX
	VPXOR Y0, Y0, Y0

loop:
	VMOVDQU (SI), Y1
	VPOR    32(SI), Y1, Y1
	VPOR    Y1, Y0, Y0
	ADDQ    $64, SI
	SUBQ    $64, CX
	JNZ     loop

	VPMOVMSKB Y0, AX
	TESTL     AX, AX
	SETEQ     ret+24(FP)
	VZEROUPPER
	RET
