package doctor

import "testing"

func localCases(*testing.T) []checkCase { return nil }
