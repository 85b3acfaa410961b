package cpp

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"tenon/internal/text"
)

var errTooLarge = errors.New("macros nest too deeply or expand too far")

// maxExpression bounds the tokens of one expression, and so its nesting.
const maxExpression = 4096

// Value returns the integer that a macro stands for.
func (m *Macros) Value(name string) (int64, error) { return m.evaluate(name, false) }

// evaluate computes an expression. In a condition, an unknown name is 0.
func (m *Macros) evaluate(source string, isCondition bool) (int64, error) {
	e := expression{isCondition: isCondition}
	if e.err = m.expand(&e, source, 0); e.err != nil {
		return 0, e.err
	}
	value := e.binary(1)
	if len(e.tokens) > 0 {
		e.fail(e.tokens[0])
	}
	return value, e.err
}

func isWordPart(r rune) bool { return r < utf8.RuneSelf && text.InIdentifier(byte(r)) }

// cutToken splits off the first name, number or operator.
func cutToken(s string) (token, rest string) {
	s = strings.TrimLeft(s, " \t")
	length := len(s) - len(strings.TrimLeftFunc(s, isWordPart))
	switch {
	case length > 0 || s == "":
	case len(s) > 1 && precedence(s[:2]) > 0:
		length = 2
	default:
		length = 1
	}
	return s[:length], s[length:]
}

func (m *Macros) expand(e *expression, source string, nesting int) error {
	m.tokens += len(source)
	if nesting > maxNesting || m.tokens > maxTokens {
		return errTooLarge
	}
	for token, rest := cutToken(source); token != ""; token, rest = cutToken(rest) {
		if body, isMacro := m.bodies[token]; isMacro {
			if err := m.expand(e, body, nesting+1); err != nil {
				return err
			}
			continue
		}
		if token == "defined" {
			if token, rest = cutToken(rest); token == "(" {
				token, rest = cutToken(rest)
				_, rest = cutToken(rest)
			}
			token = strconv.FormatInt(truth(m.Defined(token)), 10)
		}
		if e.tokens = append(e.tokens, token); len(e.tokens) > maxExpression {
			return errTooLarge
		}
	}
	return nil
}

// expression is being evaluated. After the first error, its values mean nothing.
type expression struct {
	tokens      []string
	isCondition bool
	err         error
}

func (e *expression) next() (token string) {
	if len(e.tokens) > 0 {
		token, e.tokens = e.tokens[0], e.tokens[1:]
	}
	return token
}

func (e *expression) fail(token string) {
	if e.err == nil {
		e.err = fmt.Errorf("not an integer constant at '%.60s'", text.Printable(token))
	}
}

func (e *expression) unary() int64 {
	token := e.next()
	switch token {
	case "!":
		return truth(e.unary() == 0)
	case "~":
		return ^e.unary()
	case "-":
		return -e.unary()
	case "+":
		return e.unary()
	case "(":
		value := e.binary(1)
		if closer := e.next(); closer != ")" {
			e.fail(closer)
		}
		return value
	}
	value, err := strconv.ParseInt(strings.TrimRight(token, "uUlL"), 0, 64)
	if isName := token != "" && token[0] > '9' && isWordPart(rune(token[0])); err != nil && (!isName || !e.isCondition) {
		e.fail(token)
	}
	return value
}

// binary reads operators of that precedence and above.
func (e *expression) binary(least int) int64 {
	left := e.unary()
	for len(e.tokens) > 0 && precedence(e.tokens[0]) >= least {
		operator := e.next()
		right := e.binary(precedence(operator) + 1)
		if right == 0 && (operator == "/" || operator == "%") {
			e.fail(operator + " 0")
			return 0
		}
		left = apply(operator, left, right)
	}
	return left
}

// precedence returns how tightly a binary operator binds, or 0 for anything else.
func precedence(token string) int {
	for i, level := range [...][]string{
		{"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", ">", "<=", ">="}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"},
	} {
		if slices.Contains(level, token) {
			return i + 1
		}
	}
	return 0
}

func apply(operator string, a, b int64) int64 {
	switch operator {
	case "||":
		return truth(a != 0 || b != 0)
	case "&&":
		return truth(a != 0 && b != 0)
	case "|":
		return a | b
	case "^":
		return a ^ b
	case "&":
		return a & b
	case "==":
		return truth(a == b)
	case "!=":
		return truth(a != b)
	case "<":
		return truth(a < b)
	case ">":
		return truth(a > b)
	case "<=":
		return truth(a <= b)
	case ">=":
		return truth(a >= b)
	case "<<":
		return a << uint64(b)
	case ">>":
		return a >> uint64(b)
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "/":
		return a / b
	}
	return a % b
}

func truth(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}
