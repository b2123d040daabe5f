// Package builtin binds the scalar functions, LIKE and ||. The table in call.go has each function's
// names and parameters, and package function has the logic that needs no types.
package builtin
