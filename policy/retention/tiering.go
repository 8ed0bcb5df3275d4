package retention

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

// IsVendorTiered is true for any evidence of a vendor's tiering.
func (s Settings) IsVendorTiered() bool { return s.VendorTiering != VendorTieringNone }

// Tiered is true while readers may be served from remote storage after a local deletion.
func (s Settings) Tiered() bool { return s.IsVendorTiered() || s.IsKafkaTiered() }

// IsKafkaTiered is true while Kafka uploads segments, and frees the disk by the local limits.
func (s Settings) IsKafkaTiered() bool { return s.RemoteStorage && !s.Compact && !s.RemoteCopyDisabled }

// MayHaveRemoteData is also true once copying is disabled, which leaves what was uploaded.
func (s Settings) MayHaveRemoteData() bool { return s.IsVendorTiered() || s.RemoteStorage }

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

// DiskKey returns the setting that frees the broker's disk in place of retention.ms or retention.bytes, or key itself.
func (s Settings) DiskKey(key string) string {
	if s.IsKafkaTiered() && !s.FollowsTotal(key) {
		return LocalKey(key)
	}
	if s.VendorTiering != VendorTieringEnabled || s.Compact || !s.Delete {
		return key
	}
	hotsetKey := keyHotsetMs
	if key == KeyBytes {
		hotsetKey = keyHotsetBytes
	}
	if hotset, total := s.Limit(hotsetKey).Value, s.Limit(key).Value; hotset >= 0 && (total < 0 || hotset < total) {
		return hotsetKey
	}
	return key
}

// DiskRetention returns the limits that free the broker's disk.
func (s Settings) DiskRetention() DiskLimits {
	retention := s.Limits()
	if !s.Tiered() {
		return DiskLimits(retention)
	}
	for _, key := range Keys {
		if diskKey := s.DiskKey(key); diskKey != key {
			*retention.Of(key) = s.Limit(diskKey).Value
		}
	}
	return DiskLimits(retention)
}
