package simd

import "golang.org/x/sys/cpu"

// hasAVX2 guards every call of assembly, which may also use BMI1, BMI2, POPCNT and AES.
var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT && cpu.X86.HasAES
