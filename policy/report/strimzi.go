package report

// StrimziHealth says how the pausing of KafkaTopics goes. It is zero where there is nothing to say.
type StrimziHealth struct {
	// Problem says why a KafkaTopic could not be read, paused or resumed.
	Problem string `json:"problem,omitempty"`
	// Paused are the KafkaTopics that retaind has paused, as NAMESPACE/NAME. Edited are those with an edit that waits for the resume.
	Paused []string `json:"paused,omitempty"`
	Edited []string `json:"edited,omitempty"`
}
