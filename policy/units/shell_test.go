package units

import (
	"os/exec"
	"testing"
)

func TestShellWordIsOneArgument(t *testing.T) {
	for _, text := range []string{"", "orders-1", "a b", "it's", "a$(echo b)c", "a*b", "a\nb", "~", "a;b", `a\`} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+ShellWord(text)).Output()
		if err != nil || string(got) != "["+text+"]" {
			t.Errorf("%q reached the program as %q: %v", text, got, err)
		}
	}
}
