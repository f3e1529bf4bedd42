package model

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// VersionAtLeast compares a broker's release, such as "5.8.9", with another. An unknown one is older than any.
func VersionAtLeast(version, least string) bool {
	numbers := func(text string) (parts []int) {
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsDigit(r) }) {
			number, _ := strconv.Atoi(part)
			parts = append(parts, number)
		}
		return parts
	}
	return slices.Compare(numbers(version), numbers(least)) >= 0
}
