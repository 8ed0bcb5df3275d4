package readers

import "github.com/retaind/retaind/policy/model"

// Positions are the offsets of a partition that the next look may have to judge, even if Kafka does not tell them again.
func (m Memory) Positions(partition int32) (positions []int64) {
	for _, group := range m {
		progress, isReader := group.Partitions.Get(partition)
		if !isReader {
			continue
		}
		positions = append(positions, progress.Position)
		if owedFrom, isOwed := progress.OwedFrom.Get(); isOwed {
			positions = append(positions, owedFrom)
		}
		if progress.Skip != nil {
			positions = append(positions, progress.Skip.FromOffset)
		}
	}
	return positions
}

// Live names the consumer groups that Kafka still knew.
func (m Memory) Live() (names []string) {
	for name, group := range m {
		if group.IsPin || group.Kind != model.KindGroup || group.AbsentSince != 0 || len(group.Partitions) == 0 {
			continue
		}
		if first, _ := group.Partitions.Get(group.Partitions[0].ID); first.VanishedMs == 0 {
			names = append(names, name)
		}
	}
	return names
}
