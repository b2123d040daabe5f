package syntax

import "strings"

// Split cuts a script at the semicolons between its statements, and drops empty ones. Rest is
// the start of a statement that no semicolon ends, or is empty.
func Split(script string) (statements []string, rest string) {
	start := -1
	for offset := 0; ; {
		token := scan(script, offset)
		offset = max(token.End, token.Offset+1)
		if start < 0 {
			start = token.Offset
		}
		ahead := script[token.Offset:]
		unclosed := token.End == token.Offset && (strings.IndexAny(ahead[:min(1, len(ahead))], "'\"`") == 0 || strings.HasPrefix(ahead, "/*"))
		switch {
		case token.Kind == TokenEnd || unclosed:
			return statements, script[start:]
		case token.Is(";"):
			if start < token.Offset {
				statements = append(statements, script[start:token.Offset])
			}
			start = -1
		}
	}
}
