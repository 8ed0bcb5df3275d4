package ledger

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// pagingBatchBytes keeps an append under Kafka's limit of 1 MiB, with room for the records' framing and headers.
const pagingBatchBytes = 256 << 10

// Incident is an incident as it is stored, with all that another agent needs to send it.
type Incident struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	ClusterID string `json:"cluster_id"`
	// BrokerID and Host name the agent that reported it. BrokerID is -1 if unknown.
	BrokerID int32     `json:"broker_id"`
	Host     string    `json:"host"`
	Topic    string    `json:"topic,omitempty"`
	Group    string    `json:"group,omitempty"`
	Path     string    `json:"path,omitempty"`
	Since    time.Time `json:"since"`
	Message  string    `json:"message"`
	// Severity is empty in the records of a release that had none.
	Severity string       `json:"severity,omitempty"`
	Labels   model.Labels `json:"labels,omitempty"`
}

// Sighting says that an agent has an incident open, or still owes a webhook its opening.
type Sighting struct {
	Webhook  string    `json:"webhook"`
	By       int32     `json:"by"`
	At       time.Time `json:"at"`
	Incident Incident  `json:"incident"`
}

// Page says that a webhook has been told of an incident.
type Page struct {
	Webhook string `json:"webhook"`
	By      int32  `json:"by"`
	// At tells this page from a later one for the same incident.
	At time.Time `json:"at"`
	// Closing is set before the resolved is sent. From then on the receiver may take it for closed.
	Closing bool `json:"closing,omitempty"`
	// Eased is set once an incident that was sent as critical no longer is, so that its next rise is news.
	Eased    bool     `json:"eased,omitempty"`
	Incident Incident `json:"incident"`
}

func (s Sighting) key() string {
	return kindSighting + "/" + s.Webhook + "/" + s.Incident.ID + "/" + strconv.Itoa(int(s.By))
}

func (p Page) key() string { return kindPage + "/" + p.Webhook + "/" + p.Incident.ID }

type storedSighting struct {
	offset int64
	Sighting
}

// Notice is what the ledger has on one incident and one webhook. It is for reading only.
type Notice struct {
	// Sightings are in the order of their arrival.
	Sightings []*Sighting
	Page      *Page
}

// Notices returns them by webhook and incident id.
func (l *Ledger) Notices() map[string]map[string]Notice {
	notices := map[string]map[string]Notice{}
	of := func(webhook string) map[string]Notice {
		if notices[webhook] == nil {
			notices[webhook] = map[string]Notice{}
		}
		return notices[webhook]
	}
	for _, page := range l.state.pages {
		of(page.Webhook)[page.Incident.ID] = Notice{Page: page}
	}
	sightings := make([]*storedSighting, 0, len(l.state.sightings))
	for _, stored := range l.state.sightings {
		sightings = append(sightings, stored)
	}
	slices.SortFunc(sightings, func(a, b *storedSighting) int { return cmp.Compare(a.offset, b.offset) })
	for _, stored := range sightings {
		notice := of(stored.Webhook)[stored.Incident.ID]
		notice.Sightings = append(notice.Sightings, &stored.Sighting)
		notices[stored.Webhook][stored.Incident.ID] = notice
	}
	return notices
}

// NoticeChanges are records to write and to erase.
type NoticeChanges struct {
	Sight, Unsight []Sighting
	Page, Unpage   []Page
}

// IsEmpty reports whether there is nothing to write.
func (c NoticeChanges) IsEmpty() bool {
	return len(c.Sight)+len(c.Unsight)+len(c.Page)+len(c.Unpage) == 0
}

// ChangeNotices writes sightings before pages, so that after a failure
// half-way no page looks as if its incident had closed.
func (l *Ledger) ChangeNotices(ctx context.Context, changes NoticeChanges) error {
	var records []kafka.Record
	for _, sighting := range changes.Sight {
		record, err := encode(sighting.key(), sighting)
		if err != nil {
			return err
		}
		records = append(records, record)
	}
	for _, sighting := range changes.Unsight {
		records = append(records, kafka.Record{Key: []byte(sighting.key())})
	}
	for _, page := range changes.Unpage {
		records = append(records, kafka.Record{Key: []byte(page.key())})
	}
	for _, page := range changes.Page {
		record, err := encode(page.key(), page)
		if err != nil {
			return err
		}
		records = append(records, record)
	}
	for len(records) > 0 {
		count := firstBatchLength(records)
		if err := l.append(ctx, records[:count]); err != nil {
			return err
		}
		records = records[count:]
	}
	return nil
}

// firstBatchLength goes by bytes, since a rule's labels can be of any size. It is at least 1.
func firstBatchLength(records []kafka.Record) int {
	bytes := 0
	for index, record := range records {
		bytes += len(record.Key) + len(record.Value)
		if index > 0 && bytes > pagingBatchBytes {
			return index
		}
	}
	return len(records)
}

// TopicID tells this ledger from one that replaces it. It is empty before Kafka 2.8.
func (l *Ledger) TopicID() string { return l.topicID }
