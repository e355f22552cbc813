// Package spelling guesses what a mistyped name was meant to be.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the word that text most likely misspells, or "". Letter case
// counts for nothing.
func Nearest(text string, words []string) string {
	text = strings.ToLower(text)
	best, least := "", min(len(text)/3+1, 3)+1
	for _, word := range words {
		if distance := levenshtein.ComputeDistance(text, strings.ToLower(word)); distance < least {
			best, least = word, distance
		}
	}
	return best
}
