// Package term has SQL's rules of types. A Term is an evaluator with its type. Literals, casts and
// operators each make a Term from others: they check and convert their operands, and fold constants.
package term
