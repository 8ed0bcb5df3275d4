package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

//nolint:staticcheck // Grafana before 12 cannot load the schema that replaces this one.
func newDashboard() *dashboard.DashboardBuilder {
	board := dashboard.NewDashboardBuilder("retaind").
		Uid("retaind").
		Description("What Kafka's retention has deleted unread, what it deletes next, and what retaind holds.").
		Tags([]string{"kafka", "retaind"}).
		Time("now-24h", "now").Refresh("1m").Timezone("utc").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(variable("cluster", "Cluster", "cluster_id", lately("retaind_agent_info"))).
		WithVariable(anyOf(variable("broker", "Broker", "broker_id", lately("retaind_agent_info{"+ofCluster+"}")))).
		WithVariable(anyOf(variable("topic", "Topic", "topic", listed("retaind_topic_size_bytes")))).
		WithVariable(anyOf(variable("group", "Group", "consumergroup", listed("retaind_reader_lost_offsets_total{"+ofTopic+"}"))))
	for _, section := range []struct {
		title  string
		panels []panel
	}{
		{"Has anything been lost?", lossPanels()},
		{"Who is next?", readerPanels()},
		{"Which disk fills first?", diskPanels()},
		{"What is held?", holdPanels()},
		{"What could be saved?", savingPanels()},
		{"Are the agents well?", agentPanels()},
	} {
		board.WithRow(dashboard.NewRowBuilder(section.title))
		for _, panel := range section.panels {
			board.WithPanel(panel)
		}
	}
	return board
}

func lossPanels() []panel {
	// A time, unlike a counter's increase, is right for a new series and across a restart.
	lastLoss := perReader("max", ofReaders("retaind_reader_last_loss_timestamp_seconds")) + " > time() - $__range_s"
	lost := perReader("max", ofReaders("retaind_reader_lost_offsets_total"))
	return []panel{
		figure("Groups that lost data", "In the time range, counted once for each topic. Unknown if none did and an agent cannot see everything.",
			countOf(lastLoss), redAboveZero).Span(4).Height(7),
		list("Losses", "Offsets lost is the most that one agent has on record, whenever it was. `retaind history` has the exact ranges.", "No loss on record",
			readerLabels,
			column{"Since last loss", "time() - (" + lastLoss + ")", duration},
			column{"Offsets lost", lost + " and (" + lastLoss + ")", number},
		).Span(12).Height(7),
		graph("Offsets lost so far", "A step up is a loss.", number, line{lost + " > 0", readerLegend}).NoValue("No loss on record").Span(8).Height(7),
	}
}

func readerPanels() []panel {
	inState := func(state string) string {
		return countOf(perReader("max", chosen("retaind_reader_state", `state="`+state+`"`, ofTopic, ofGroup)) + " == 1")
	}
	lossIn := perReader("min", ofReaders("retaind_reader_loss_in_seconds"))
	margin := perReader("min", ofReaders("retaind_reader_margin_seconds"))
	// "Never" is good news, which needs every reader to be known.
	nextLoss := finite("min("+lossIn+")") + " or " + neverAsNumber("min("+lossIn+")") + " and (" + inState("unknown") + ") == 0"
	return []panel{
		figure("Next loss in", "The soonest that retention overtakes a group at its present pace.", nextLoss, timeLeft).Span(8),
		figure("Groups at risk", "Their loss is less than warn_before away. Counted once for each topic.", inState("at_risk"), redAboveZero).Span(8),
		figure("Groups not known", "The evidence is missing or stale, so they may be at risk too.", inState("unknown"), orangeAboveZero).Span(8),
		list("Readers, worst first", "Each group's worst replica. Loss in is at its present pace, and margin if it stops now. Unread is the most that one agent sees. With no disk, times are the least and unread the most that can be true.", "unknown",
			readerLabels,
			column{"State", worstState(), readerState},
			column{"Loss in", orUnknown(neverAsNumber(lossIn), worstState()), timeLeft},
			column{"Margin", neverAsNumber(margin), duration},
			column{"Unread", perReader("max", ofReaders("retaind_reader_unread_bytes")), byteSize},
			column{"Oldest unread", perReader("max", ofReaders("retaind_reader_unread_age_seconds")), duration},
			column{"Protected", perReader("max", ofReaders("retaind_reader_protected")), yesOrNo},
		).Span(24).Height(10),
		graph("Least margins", "Time until a group's next record can be deleted. A line that falls is a group falling behind.", duration,
			line{"bottomk(10, " + finite(margin) + ")", readerLegend}).NoValue("No finite margin"),
		graph("Most unread", "The most that a group has not committed on one broker.", byteSize,
			line{"topk(10, " + perReader("max", ofReaders("retaind_reader_unread_bytes")) + ")", readerLegend}),
	}
}

func diskPanels() []panel {
	// These have no series for an amount of nothing.
	total := func(metric string) string {
		return "sum by (broker_id, path) (" + chosen(metric) + ") or " + ofOwnDisks("retaind_disk_size_bytes") + " * 0"
	}
	readable := ofDisks("retaind_disk_readable")
	used := "1 - " + ofDisks("retaind_disk_free_bytes") + " / " + ofDisks("retaind_disk_size_bytes")
	return []panel{
		list("Disks, soonest full first", "Full in counts Kafka's growth, net of coming deletions. Held and reclaimable may overlap.", "unknown",
			[]heading{{"broker_id", "Broker"}, {"path", "Log dir"}},
			column{"Full in", orUnknown(neverAsNumber(ofDisks("retaind_disk_full_in_seconds")), readable), timeLeft},
			column{"Readable", readable, mustBeYes},
			column{"Used", used, share},
			column{"Free", ofDisks("retaind_disk_free_bytes"), byteSize},
			column{"In reserve", ofDisks("retaind_disk_in_reserve"), mustBeNo},
			column{"Held", ofDisks("retaind_disk_held_bytes"), byteSize},
			column{"Reclaimable", ofDisks("retaind_disk_reclaimable_bytes"), byteSize},
			column{"Stuck", total("retaind_disk_stuck_bytes"), byteSize},
			column{"Leftovers", total("retaind_disk_leftover_bytes"), byteSize},
			column{"Not Kafka's", ofDisks("retaind_disk_other_bytes"), byteSize},
		).Span(24),
		graph("Disk used", "As df counts it.", share, line{used, diskLegend}).Max(1),
		graph("Largest topics", "All replicas on the chosen brokers. An agent with no disk counts each partition once.", byteSize,
			line{"topk(10, " + topicSize() + ")", "{{topic}}"}),
	}
}

func holdPanels() []panel {
	since := perTopic("min", chosen("retaind_hold_start_timestamp_seconds", ofTopic))
	ofHeld := func(fold, metric string) string { return perTopic(fold, chosen(metric, ofTopic)) + " and " + since }
	return []panel{
		list("Holds, soonest to end first", "A hold protects until a ceiling, give_up_after, the end of a pin or a full disk. `retaind status` says which.", "-",
			[]heading{{"topic", "Topic"}},
			column{"Ends in", neverAsNumber("clamp_min(" + perTopic("min", chosen("retaind_hold_protected_until_timestamp_seconds", ofTopic)) + " - time(), 0)"), timeLeft},
			column{"Held for", "time() - " + since, duration},
			column{"Time limit", neverAsNumber(ofHeld("max", "retaind_topic_retention_seconds")), timeLimit},
			column{"Size, all replicas", topicSize() + " and " + since, byteSize},
		).Span(12),
		graph("Space that holds take", "What would be freed if there were no holds.", byteSize, line{ofDisks("retaind_disk_held_bytes"), diskLegend}),
		list("Pins", "Readers set by hand.", "No pins", []heading{{"topic", "Topic"}, {"name", "Name"}},
			column{"Expires in", "max by (topic, name) (" + chosen("retaind_pin_expiry_timestamp_seconds", ofTopic) + ") - time()", duration},
		).Span(12).Height(5),
		list("Freezes", "retaind changes nothing here until `retaind thaw`.", "Nothing is frozen", []heading{{"topic", "Topic"}},
			column{"Frozen for", "time() - " + perTopic("min",
				`label_replace(`+chosen("retaind_freeze_start_timestamp_seconds", "topic=~`|${topic:regex}`")+`, "topic", "(the whole cluster)", "topic", "")`), duration},
		).Span(12).Height(5),
	}
}

func savingPanels() []panel {
	most := func(metric string) string { return perTopic("max", chosen(metric, ofTopic)) }
	agentsWith := func(metric string) string { return perTopic("count", chosen(metric, ofTopic)) }
	// One agent that sees a reader in need outweighs the others.
	agreed := "(" + agentsWith("retaind_savings_suggested_seconds") + " == " + agentsWith("retaind_savings_watched_seconds") + ")"
	ifAgreed := func(query string) string { return query + " and " + agreed }
	return []panel{
		figure("Could be saved", "The sum of the table. It is too low where no agent sees all of a topic's partitions.",
			"sum("+ifAgreed(most("retaind_savings_bytes"))+")", byteSize).NoValue("nothing known").Span(4).Height(8),
		list("Shorter retention, biggest saving first", "Saves is over all replicas, by the agent that sees most. `retaind savings` prints the rules.", "No suggestion",
			[]heading{{"topic", "Topic"}},
			column{"Saves", ifAgreed(most("retaind_savings_bytes")), byteSize},
			column{"Suggested", ifAgreed(most("retaind_savings_suggested_seconds")), duration},
			column{"Keeps", ifAgreed(neverAsNumber(most("retaind_topic_keeps_seconds"))), timeLimit},
			column{"Needed", ifAgreed(most("retaind_savings_needs_seconds")), duration},
			column{"Watched for", ifAgreed(perTopic("min", chosen("retaind_savings_watched_seconds", ofTopic))), duration},
			column{"Provisional", ifAgreed(most("retaind_savings_provisional")), yesOrNo},
		).Span(20),
	}
}

func agentPanels() []panel {
	flag := func(metric string) string { return perAgent(chosen(metric)) }
	// An agent that is down names no cluster, so this goes by what it said within the time range.
	up := perAgent("up * on (job, instance) group_left (broker_id) topk by (job, instance) (1, " + lately(agentInfo) + ")")
	return []panel{
		list("Agents", "Every target that has reported within the time range, and that Prometheus still tries.", "unknown",
			[]heading{{"broker_id", "Broker"}, {"instance", "Instance"}, {"version", "Version"}, {"mode", "Mode"}},
			column{"Up", up, mustBeYes},
			column{"Sees everything", orUnknown(flag("retaind_report_complete"), up), mustBeYes},
			column{"Report age", "time() - " + flag("retaind_report_timestamp_seconds"), duration},
			column{"Can act", flag("retaind_agent_can_act"), yesOrNo},
			column{"Makes changes", flag("retaind_agent_writer"), yesOrNo},
			column{"Config loaded", flag("retaind_config_last_reload_successful"), mustBeYes},
			column{"Journal writable", flag("retaind_agent_journal_writable"), mustBeYes},
			column{"Series dropped", flag("retaind_series_dropped"), orangeAboveZero},
			column{"", "max by (broker_id, instance, version, mode) (" + agents + ")", number},
		).Span(24),
		list("Open incidents", "Whatever topic and group are chosen. `retaind status` has the messages.", "-",
			[]heading{{"kind", "Kind"}, {"topic", "Topic"}, {"consumergroup", "Group"}, {"path", "Log dir"}},
			column{"Critical", "max by (kind, topic, consumergroup, path) (" + chosen("retaind_incident_critical") + ")", mustBeNo},
			column{"Agents", "count by (kind, topic, consumergroup, path) (" + chosen("retaind_incident_open") + ")", number},
		).Span(12),
		graph("Cycle time", "An agent whose cycles take longer than its interval sees trouble late.", duration,
			line{flag("retaind_agent_cycle_duration_seconds"), "{{instance}}"},
			line{"min(" + chosen("retaind_agent_interval_seconds") + ")", "interval"}),
		list("Webhooks", "By their place in notify, from 0, over the chosen agents since they started.", "No webhooks", []heading{{"webhook", "Webhook"}},
			column{"Failing", "max by (webhook) (" + chosen("retaind_webhook_failing") + ")", mustBeNo},
			column{"Waiting", "sum by (webhook) (" + chosen("retaind_webhook_waiting_messages") + ")", number},
			column{"Delivered", "sum by (webhook) (" + chosen("retaind_webhook_delivered_messages_total") + ")", number},
			column{"Given up", "sum by (webhook) (" + chosen("retaind_webhook_dropped_messages_total") + ")", orangeAboveZero},
		).Span(12).Height(6),
		list("Doctor", "Warnings and worse in the last scheduled run: the most on one broker. `retaind doctor` has the fixes.", "Doctor has not run",
			[]heading{{"check", "Check"}},
			column{"Findings", "max by (check) (sum without (severity) (" + chosen("retaind_doctor_findings", `severity!="info"`) + "))", orangeAboveZero},
		).Span(12).Height(6),
	}
}
