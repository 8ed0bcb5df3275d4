// Package render lays reports out for a terminal. Group ids and directory
// names are other people's text, so every line passes through [Printable].
package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Options are the choices that all reports share.
type Options struct {
	Color bool
	// All turns off every roll-up and fold.
	All bool
}

// tone is an ANSI colour or weight. It only ever repeats what the words say.
type tone string

const (
	plain  tone = ""
	bold   tone = "1"
	faint  tone = "2"
	red    tone = "1;31"
	green  tone = "32"
	yellow tone = "33"
	cyan   tone = "36"
)

// when is plain unless the condition holds.
func (t tone) when(condition bool) tone {
	if condition {
		return t
	}
	return plain
}

func (t tone) row(cells ...string) row { return row{t, cells} }

// maxPaddedRunes keeps one long name from pushing every row off the screen. Its own row goes on in the next line.
const maxPaddedRunes = 48

// Page collects the text of one command.
type Page struct {
	Options
	text strings.Builder
}

// row is a line of a table. One with a single cell spans the columns.
type row struct {
	tone  tone
	cells []string
}

func (p *Page) String() string { return p.text.String() }

func (p *Page) line(tone tone, text string) {
	text = strings.TrimRight(Printable(text), " ")
	if p.Color && tone != plain {
		text = "\x1b[" + string(tone) + "m" + text + "\x1b[0m"
	}
	p.text.WriteString(text + "\n")
}

// Say adds plain lines.
func (p *Page) Say(lines ...string) {
	for _, line := range lines {
		p.line(plain, line)
	}
}

// detail is an indented line, left out if there is nothing to say.
func (p *Page) detail(prefix, text string) {
	if text != "" {
		p.line(plain, "  "+prefix+text)
	}
}

func (p *Page) gap() {
	if p.text.Len() > 0 {
		p.text.WriteByte('\n')
	}
}

func (p *Page) heading(tone tone, text string) {
	p.gap()
	p.line(tone, text)
}

func (p *Page) table(indent string, header []string, rows []row) {
	if header != nil {
		rows = append([]row{{bold, header}}, rows...)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row.cells[:len(row.cells)-1] {
			if width := utf8.RuneCountInString(Printable(cell)); width <= maxPaddedRunes {
				widths[i] = max(widths[i], width)
			}
		}
	}
	for _, row := range rows {
		text, margin := indent, indent
		for i, cell := range row.cells {
			cell = Printable(cell)
			text += fmt.Sprintf("%-*s  ", widths[i], cell)
			margin += strings.Repeat(" ", widths[i]+2)
			if utf8.RuneCountInString(cell) > widths[i] && i < len(row.cells)-1 {
				p.line(row.tone, text)
				text = margin
			}
		}
		p.line(row.tone, text)
	}
}

// shown is how many of count items to show. It never hides just one, whose line the note would take.
func (p *Page) shown(count, most int) int {
	if p.All || count <= most+1 {
		return count
	}
	return most
}

func (p *Page) more(hidden int) {
	if hidden > 0 {
		p.line(faint, fmt.Sprintf("  ... and %d more; --all lists them", hidden))
	}
}

// section shows the first few items under a title, and nothing if there are none.
func section[T any](p *Page, tone tone, title string, items []T, most int, show func(T)) {
	if len(items) == 0 {
		return
	}
	p.heading(tone, title)
	shown := p.shown(len(items), most)
	for _, item := range items[:shown] {
		show(item)
	}
	p.more(len(items) - shown)
}

// foldedTable starts a paragraph with the first few items, and shows nothing if there are none.
func foldedTable[T any](p *Page, header []string, items []T, most int, rowOf func(T) row) {
	if len(items) == 0 {
		return
	}
	shown := p.shown(len(items), most)
	p.gap()
	p.table("  ", header, each(items[:shown], rowOf))
	p.more(len(items) - shown)
}

func (p *Page) bullets(tone tone, title string, items []string, most int) {
	section(p, tone, title, items, most, func(item string) { p.detail("- ", item) })
}

// Printable escapes whatever a terminal would obey or hide, and leaves the rest of a sentence alone.
func Printable(text string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return safe.String()
}
