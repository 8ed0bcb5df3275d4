package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Reclaimed is how a reclaim by hand ended.
type Reclaimed struct {
	control.ReclaimOutcome
	Request control.ReclaimRequest
	// Err is why it stopped short, if it did.
	Err    error
	Config *agent.Config
}

// Reclaim shows what goes, whom that hurts, and when the space returns.
func (p *Page) Reclaim(reclaim Reclaimed) {
	p.line(reclaimVerdict(reclaim))
	p.reclaimFigures(reclaim)
	if len(reclaim.Actions) > 0 {
		p.heading(bold, "Records to delete, on every replica and for good")
		p.trims(trimsOf(reclaim.Actions))
		p.hurt("Hurts: ", reclaim.Actions)
		p.detail("", "The space returns within "+units.FormatSeconds(reclaim.ReturnsInSeconds)+" of the request, after the broker's next retention check.")
	}
	if withheld := trimsOf(reclaim.Withheld); len(withheld) > 0 {
		var bytes int64
		for _, trim := range withheld {
			bytes += trim.Bytes
		}
		// A withheld trim starts at the log start, so it includes what the plan takes of its partition.
		for _, trim := range trimsOf(reclaim.Actions) {
			if at := slices.IndexFunc(withheld, func(other model.Trim) bool { return other.TopicPartition == trim.TopicPartition }); at >= 0 {
				bytes, withheld[at].Bytes, withheld[at].FromOffset = bytes-trim.Bytes, withheld[at].Bytes-trim.Bytes, trim.ToOffset
			}
		}
		p.heading(yellow, "--accept-loss would add "+units.FormatBytes(bytes)+" that is unread, has no known reader or is younger than min_age")
		p.trims(withheld)
		p.hurt("Would hurt: ", reclaim.Withheld)
	}
	if reclaim.ShortfallBytes > 0 {
		p.bullets(yellow, "Topics left out", reclaim.Skipped, mostListed)
		if len(reclaim.Withheld) == 0 {
			p.heading(plain, "Nothing more can go: only closed segments of topics that may be changed count. `retaind disk` shows what else uses the space.")
		}
	}
	if !reclaim.Request.Apply && len(reclaim.Actions) > 0 {
		p.heading(plain, "To do it, run this again with "+applyFlags(reclaim.Config, "", "--apply"))
	}
}

func reclaimVerdict(reclaim Reclaimed) (tone, string) {
	path, target := units.Text(reclaim.Path), fmt.Sprintf("%.4g%%", 100*reclaim.Request.UsedShare)
	freed, tone, result := units.FormatBytes(reclaim.FreedBytes), green, "which brings it to "+target+" or less."
	if reclaim.ShortfallBytes > 0 {
		tone, result = red, units.FormatBytes(reclaim.ShortfallBytes)+" short of "+target+"."
	}
	switch {
	case reclaim.Err != nil && reclaim.Applied:
		return red, "The reclaim failed in part. Below is the whole plan; `retaind history` shows what was done."
	case reclaim.Err != nil && reclaim.Config.ClusterID == "":
		return red, "Refused: below is the plan. " + unchanged
	case reclaim.Err != nil:
		return red, "The reclaim failed: no deletion was confirmed. Below is its plan."
	case reclaim.NeededBytes == 0:
		return green, fmt.Sprintf("%s is within %s, counting what is on its way out. %s", path, target, unchanged)
	case len(reclaim.Actions) == 0:
		return red, fmt.Sprintf("Nothing may be reclaimed on %s, which stays %s %s", path, result, unchanged)
	case reclaim.Applied:
		return tone, fmt.Sprintf("Reclaimed %s on %s, %s", freed, path, result)
	}
	return tone, fmt.Sprintf("This would reclaim %s on %s, %s %s", freed, path, result, unchanged)
}

func (p *Page) reclaimFigures(reclaim Reclaimed) {
	used := func(bytes int64) string {
		return fmt.Sprintf("%s of %s (%.1f%%)", units.FormatBytes(bytes), units.FormatBytes(reclaim.TotalBytes), 100*float64(bytes)/float64(max(1, reclaim.TotalBytes)))
	}
	p.table("  ", nil, []row{
		plain.row("used now", used(reclaim.UsedBytes)),
		plain.row("on its way out", units.FormatBytes(reclaim.PendingBytes)),
		plain.row("used afterwards", used(reclaim.UsedBytes-reclaim.PendingBytes-reclaim.FreedBytes)),
	})
}

func trimsOf(actions []model.Action) []model.Trim {
	var trims []model.Trim
	for _, action := range actions {
		trims = append(trims, action.Trims...)
	}
	return trims
}

// hurt sums up, by reader, the unread offsets that actions delete.
func (p *Page) hurt(prefix string, actions []model.Action) {
	var readers []string
	lostOffsets := map[string]int64{}
	for _, trim := range trimsOf(actions) {
		for _, loss := range trim.Losses {
			if _, seen := lostOffsets[loss.Name]; !seen {
				readers = append(readers, loss.Name)
			}
			lostOffsets[loss.Name] += loss.ToOffset - loss.FromOffset
		}
	}
	if len(readers) == 0 {
		p.detail(prefix, "no reader that retaind can see.")
		return
	}
	for i, name := range readers {
		readers[i] = fmt.Sprintf("%s (%s unread)", units.Text(name), units.Plural(lostOffsets[name], "offset"))
	}
	p.line(red, "  "+prefix+strings.Join(readers, ", ")+".")
}
