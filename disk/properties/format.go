package properties

import "fmt"

// Format prints no entry, whatever the verb: a broker's file holds passwords.
func (f File) Format(state fmt.State, _ rune) {
	_, _ = fmt.Fprintf(state, "properties.File(%d entries)", len(f.entries))
}
