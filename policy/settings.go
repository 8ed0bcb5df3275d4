package policy

import "strconv"

func formatSetting(_ string, value int64) string { return strconv.FormatInt(value, 10) }
