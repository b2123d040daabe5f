//go:build !amd64

// The compiler allows a function without a body only in a package that has an assembly file.
