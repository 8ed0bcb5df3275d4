package policy

// VendorTiering is what shows that a vendor's own tiered storage, Confluent
// Server's, has a part in a topic. Its rules cannot be tested on Apache Kafka,
// so retaind neither changes nor trims such a topic.
type VendorTiering uint8

// The evidence, weakest first.
const (
	VendorTieringNone VendorTiering = iota
	// VendorTieringStateFile is a .tierstate file alone. Older records may be remote, and nothing shows that uploads go on.
	VendorTieringStateFile
	// VendorTieringEnabled is confluent.tier.enable, on the topic or inherited.
	VendorTieringEnabled
)

// Confluent Server has these under the same name on topics and on brokers.
const (
	keyVendorTiering = "confluent.tier.enable"
	keyHotsetMs      = "confluent.tier.local.hotset.ms"
	keyHotsetBytes   = "confluent.tier.local.hotset.bytes"
)

// AddTierState marks each of topics that has a .tierstate file in one of dirs.
func AddTierState(topics map[string]Topic, dirs []LogDir) {
	for _, dir := range dirs {
		for index := range dir.Replicas {
			replica := &dir.Replicas[index]
			if !replica.HasTierState {
				continue
			}
			if topic, ok := topics[replica.Topic]; ok && sameTopic(topic.ID, replica.TopicID) {
				topic.Settings.VendorTiering = max(topic.Settings.VendorTiering, VendorTieringStateFile)
				topics[replica.Topic] = topic
			}
		}
	}
}

// IsVendorTiered is true for any evidence of a vendor's tiering.
func (s Settings) IsVendorTiered() bool { return s.VendorTiering != VendorTieringNone }

// Tiered is true while readers may be served from remote storage after a local deletion.
func (s Settings) Tiered() bool { return s.IsVendorTiered() || s.isKafkaTiered() }

func (s Settings) isKafkaTiered() bool { return s.RemoteStorage && !s.Compact && !s.RemoteCopyDisabled }

// TieringEvidence names what shows that the topic is tiered, and is empty if nothing does.
func (s Settings) TieringEvidence() string {
	switch {
	case s.VendorTiering == VendorTieringEnabled:
		return keyVendorTiering + "=true"
	case s.VendorTiering == VendorTieringStateFile:
		return "a .tierstate file of Confluent Server"
	case s.RemoteStorage:
		return "remote.storage.enable=true"
	}
	return ""
}

// diskKey returns the setting that frees the broker's disk in place of retention.ms or retention.bytes, or key itself.
func (s Settings) diskKey(key string) string {
	if local := "local." + key; s.isKafkaTiered() && s.limit(local).Value != sameAsTotal {
		return local
	}
	if s.VendorTiering != VendorTieringEnabled || s.Compact || !s.Delete {
		return key
	}
	hotsetKey := keyHotsetMs
	if key == keyRetentionBytes {
		hotsetKey = keyHotsetBytes
	}
	if hotset, total := s.limit(hotsetKey).Value, s.limit(key).Value; hotset >= 0 && (total < 0 || hotset < total) {
		return hotsetKey
	}
	return key
}

// DiskRetention returns the limits that free the broker's disk.
func (s Settings) DiskRetention() Retention {
	retention := s.retention()
	if !s.Tiered() {
		return retention
	}
	for _, key := range heldKeys {
		if diskKey := s.diskKey(key); diskKey != key {
			*retention.of(key) = s.limit(diskKey).Value
		}
	}
	return retention
}
