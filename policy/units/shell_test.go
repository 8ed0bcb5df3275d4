package units

import (
	"os/exec"
	"testing"
)

func TestShellWordIsOneArgument(t *testing.T) {
	for _, text := range []string{"", "orders-1", "a b", "it's", "a$(echo b)c", "a*b", "~", "a;b", `a\`} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+ShellWord(text)).Output()
		if err != nil || string(got) != "["+text+"]" {
			t.Errorf("%q reached the program as %q: %v", text, got, err)
		}
	}
}

func TestShellWordSurvivesBeingShown(t *testing.T) {
	for _, text := range []string{"a\nb\n", "\x1b[31m1", "\u202eé", "\xff", "\t'; echo b; '\\"} {
		word := ShellWord(text)
		got, err := exec.CommandContext(t.Context(), "bash", "-c", "printf '[%s]' "+word).Output()
		if err != nil || string(got) != "["+text+"]" || Text(word) != word {
			t.Errorf("%q, written %q, reached the program as %q: %v", text, word, got, err)
		}
		if got, err := exec.CommandContext(t.Context(), "sh", "-c", "set -- "+word+"; echo $#").Output(); err != nil || string(got) != "1\n" {
			t.Errorf("sh takes %q for %q words: %v", word, got, err)
		}
	}
}
