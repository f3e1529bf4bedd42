package demo

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// The parser of rule SQL, as far as drop rules use the dialect.

var (
	token  = regexp.MustCompile(`'[^']*'|"[^"]*"|=~|\.\.|\d+(?:\.\d+)?|[A-Za-z_][\w.]*|\S`) // nothing escapes a quote
	errSQL = errors.New("syntax error")
)

type parser struct {
	tokens []string
	failed bool
	// compounds counts the ANDs and ORs read so far.
	compounds int
}

func parseQuery(sql string) (*query, error) {
	p := &parser{tokens: token.FindAllString(sql, -1)}
	q := &query{where: constant(true), incase: constant(true)}
	if p.take("FOREACH") {
		q.each = new(p.column())
		p.need("DO")
	} else {
		p.need("SELECT")
	}
	for more := true; more && !p.failed; more = p.take(",") {
		q.columns = append(q.columns, p.column())
	}
	if p.take("INCASE") {
		q.incase = p.either()
	}
	p.need("FROM")
	for more := true; more && !p.failed; more = p.take(",") {
		q.from = append(q.from, strings.Trim(p.next(), `"`))
	}
	if p.take("WHERE") {
		q.where = p.either()
	}
	if p.failed || len(p.tokens) > 0 {
		return nil, errSQL
	}
	return q, nil
}

func (p *parser) next() (word string) {
	if p.failed = p.failed || len(p.tokens) == 0; !p.failed {
		word, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return word
}

func (p *parser) take(word string) bool {
	return len(p.tokens) > 0 && p.tokens[0] == word && p.next() == word
}

func (p *parser) need(word string) { p.failed = !p.take(word) || p.failed }

func (p *parser) column() (c column) {
	if len(p.tokens) > 0 {
		c.name = p.tokens[0]
	}
	if c.value = p.sum(); p.take("AS") {
		c.name = p.next()
	}
	return c
}

func (p *parser) either() expression {
	left := p.both()
	if !p.take("OR") {
		return left
	}
	p.compounds++
	right := p.either()
	return func(s *scope) any { return left(s) == true || right(s) == true }
}

func (p *parser) both() expression {
	left := p.negation()
	if !p.take("AND") {
		return left
	}
	p.compounds++
	right := p.both()
	return func(s *scope) any { return left(s) == true && right(s) == true }
}

// negation accepts NOT over AND or OR, as the broker does, and likewise throws on running it.
func (p *parser) negation() expression {
	if !p.take("NOT") {
		return p.binary(p.sum, "=", "<", ">", "=~")
	}
	before := p.compounds
	inner := p.negation()
	if p.compounds > before {
		return (*scope).throw
	}
	return func(s *scope) any { return inner(s) != true }
}

func (p *parser) sum() expression { return p.binary(p.term, "+", "-", "mod", "..") }

func (p *parser) binary(operand func() expression, operators ...string) expression {
	left := operand()
	for _, operator := range operators {
		if p.take(operator) {
			right := operand()
			return func(s *scope) any { return s.operate(operator, left(s), right(s)) }
		}
	}
	return left
}

func (p *parser) term() expression {
	word := p.next()
	if value, err := strconv.ParseFloat(word, 64); err == nil {
		return constant(value)
	}
	switch {
	case word == "(":
		inner := p.either()
		p.need(")")
		return inner
	case word == "[":
		return array(p.list("]"))
	case strings.HasPrefix(word, "'"):
		return constant(strings.Trim(word, "'"))
	case p.take("("):
		args := p.list(")")
		return func(s *scope) any { return s.call(word, evaluate(args, s)) }
	default:
		return func(s *scope) any { return s.field(word) }
	}
}

func (p *parser) list(end string) (items []expression) {
	for !p.take(end) && !p.failed {
		items = append(items, p.sum())
		p.take(",")
	}
	return items
}
