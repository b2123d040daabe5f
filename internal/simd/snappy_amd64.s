#include "textflag.h"

// func snappyAVX2(dst, block []byte, written, read, writtenEnd, readEnd int) (newWritten, newRead int)
TEXT ·snappyAVX2(SB), NOSPLIT, $0-96
	MOVQ dst_base+0(FP), R8
	MOVQ block_base+24(FP), SI
	MOVQ written+48(FP), DI
	MOVQ writtenEnd+64(FP), R9
	MOVQ readEnd+72(FP), R10
	ADDQ SI, R10
	ADDQ read+56(FP), SI
	LEAQ ·snappyTags(SB), R11
	CMPQ SI, R10
	JGE  done
	MOVBLZX (SI), AX

	// SI points at an element, AX is its tag, and DI counts the bytes written.
	PCALIGN $64
loop:
	CMPQ DI, R9
	JGE  done

	// BX is the length, and CX the offset.
	MOVL AX, DX
	SHLL $4, DX
	MOVL (R11)(DX*1), BX
	MOVL 1(SI), CX
	ANDL 4(R11)(DX*1), CX
	ORL  8(R11)(DX*1), CX
	CMPL CX, BX
	JB   done
	MOVQ DI, R12
	SUBQ CX, R12
	JB   done
	ADDQ R8, R12

	// The next tag is loaded from where it would be after a literal and after a copy. One of them is then chosen, as
	// are the next element, and the source in R12.
	MOVL    AX, DX
	SHRL    $2, DX
	LEAQ    1(SI), R13
	ANDL    $3, AX
	MOVBLZX 2(SI)(DX*1), CX
	LEAQ    2(SI)(DX*1), DX
	LEAQ    1(SI)(AX*1), R14
	MOVBLZX 1(SI)(AX*1), AX
	CMOVLEQ CX, AX
	CMOVQEQ DX, R14
	CMOVQEQ R13, R12
	MOVQ    R14, SI

	MOVOU (R12), X0
	MOVOU X0, (R8)(DI*1)
	CMPL  BX, $16
	JA    long

next:
	ADDQ BX, DI
	CMPQ SI, R10
	JLT  loop

done:
	SUBQ block_base+24(FP), SI
	MOVQ DI, newWritten+80(FP)
	MOVQ SI, newRead+88(FP)
	RET

long:
	MOVOU 16(R12), X0
	MOVOU 32(R12), X1
	MOVOU 48(R12), X2
	MOVOU X0, 16(R8)(DI*1)
	MOVOU X1, 32(R8)(DI*1)
	MOVOU X2, 48(R8)(DI*1)
	JMP   next
