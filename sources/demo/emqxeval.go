package demo

import (
	"encoding/base64"
	"maps"
	"math"
	"regexp"
	"strings"
	"sync"

	"mqtriage/model/route"
)

// query is a rule's SQL, ready to run.
type query struct {
	// each is the list of a FOREACH.
	each          *column
	columns       []column
	from          []string
	where, incase expression
}

type column struct {
	name  string
	value expression
}

// expression gives text, a number, a truth, a list, or nil for an absent field.
type expression func(*scope) any

// store is the memory that rules share on one node.
type store map[slot]any

type slot struct{ name, index any }

// scope is one run of a query.
type scope struct {
	fields object
	store  store
	threw  bool
}

func (q *query) run(event object, memory store) (rows []object, threw bool) {
	s := &scope{fields: maps.Clone(event), store: memory}
	if q.each == nil {
		if row := s.selectRow(q.columns); q.where(s) == true {
			rows = append(rows, row)
		}
	} else if items, isList := q.each.value(s).([]any); isList {
		for _, s.fields[q.each.name] = range items {
			if q.incase(s) == true {
				rows = append(rows, s.selectRow(q.columns))
			}
		}
	}
	if s.threw {
		return nil, true
	}
	return rows, false
}

func (s *scope) selectRow(columns []column) object {
	row := object{}
	for _, c := range columns {
		s.fields[c.name] = c.value(s)
		row[c.name] = written(s.fields[c.name])
	}
	return row
}

// written is a value as JSON shows it.
func written(value any) any {
	if value == nil {
		return "undefined"
	}
	return value
}

func (s *scope) throw() any {
	s.threw = true
	return nil
}

func (s *scope) field(path string) any {
	name, inner, nested := strings.Cut(path, ".")
	if parent, isObject := s.fields[name].(object); nested && isObject {
		return parent[inner]
	}
	return s.fields[name]
}

func constant(value any) expression { return func(*scope) any { return value } }

// span is the value of a..b, which a list takes in whole.
type span []any

func array(items []expression) expression {
	return func(s *scope) any {
		values := evaluate(items, s)
		if len(values) == 1 {
			if numbers, isSpan := values[0].(span); isSpan {
				return []any(numbers)
			}
		}
		return values
	}
}

func evaluate(items []expression, s *scope) []any {
	values := make([]any, len(items))
	for i, item := range items {
		values[i] = item(s)
	}
	return values
}

// operate makes every comparison with an absent field false.
func (s *scope) operate(operator string, left, right any) any {
	a, leftIsNumber := left.(float64)
	b, rightIsNumber := right.(float64)
	topic, _ := left.(string)
	filter, _ := right.(string)
	switch numbers := leftIsNumber && rightIsNumber; {
	case operator == "=":
		return left != nil && string(encode(left)) == string(encode(right))
	case operator == "=~":
		return left != nil && route.TopicMatches(filter, topic)
	case operator == "<":
		return numbers && a < b
	case operator == ">":
		return numbers && a > b
	case !numbers:
		return s.throw()
	case operator == "+":
		return a + b
	case operator == "-":
		return a - b
	case operator == "mod":
		return math.Mod(a, b)
	default:
		var numbers span
		for ; a <= b; a++ {
			numbers = append(numbers, a)
		}
		return numbers
	}
}

func (s *scope) call(function string, args []any) any {
	args = append(args, nil, nil)
	text, isText := args[0].(string)
	list, _ := args[0].([]any)
	key := slot{name: text}
	if len(list) == 2 {
		key = slot{list[0], list[1]}
	}
	switch function {
	case "is_null":
		return args[0] == nil
	case "is_not_null":
		return args[0] != nil
	case "base64_decode":
		plain, _ := base64.StdEncoding.DecodeString(text)
		return string(plain)
	case "regex_match":
		if pattern := compiled(args[1]); isText && pattern != nil {
			return pattern.MatchString(text)
		}
	case "json_encode":
		for i := range list {
			list[i] = written(list[i])
		}
		return string(encode(list))
	case "kv_store_get":
		if value, kept := s.store[key]; kept {
			return value
		}
		return args[1]
	case "kv_store_put":
		s.store[key] = args[1]
		return true
	case "kv_store_del":
		delete(s.store, key)
		return true
	}
	return s.throw()
}

var patterns sync.Map

// compiled is nil for what is no regular expression.
func compiled(value any) *regexp.Regexp {
	source, _ := value.(string)
	pattern, known := patterns.Load(source)
	if !known {
		fresh, _ := regexp.Compile(strings.TrimPrefix(source, "(*UTF8)"))
		pattern, _ = patterns.LoadOrStore(source, fresh)
	}
	return pattern.(*regexp.Regexp)
}
