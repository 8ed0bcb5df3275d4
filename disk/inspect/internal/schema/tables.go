package schema

// The layouts are those of Kafka 4.4.0.

type metadataType struct {
	name  string
	value *message
}

const (
	endpoints = "[{name:str host:str port:u16 securityProtocol:i16}]"
	features  = "[{name:str minSupportedVersion:i16 maxSupportedVersion:i16}]"
)

var metadataTypes = [...]metadataType{
	0: {"REGISTER_BROKER", versioned(4, 0, `brokerId:i32 isMigratingZkBroker:bool@2 incarnationId:uuid brokerEpoch:i64
		endPoints:`+endpoints+` features:`+features+` rack:str? fenced:bool inControlledShutdown:bool@1
		logDirs:[uuid]@3#0 cordonedLogDirs:[uuid]?@4#1=null`)},
	1: {"UNREGISTER_BROKER", flexible("brokerId:i32 brokerEpoch:i64")},
	2: {"TOPIC", flexible("name:str topicId:uuid")},
	3: {"PARTITION", versioned(2, 0, `partitionId:i32 topicId:uuid replicas:[i32] isr:[i32] removingReplicas:[i32]
		addingReplicas:[i32] leader:i32 leaderRecoveryState:i8#0 leaderEpoch:i32 partitionEpoch:i32 directories:[uuid]@1
		eligibleLeaderReplicas:[i32]?@2#1=null lastKnownElr:[i32]?@2#2=null`)},
	4: {"CONFIG", flexible("resourceType:i8 resourceName:str name:str value:str?")},
	5: {"PARTITION_CHANGE", versioned(2, 0, `partitionId:i32 topicId:uuid isr:[i32]?#0=null leader:i32#1=-2
		replicas:[i32]?#2=null removingReplicas:[i32]?#3=null addingReplicas:[i32]?#4=null leaderRecoveryState:i8#5=-1
		directories:[uuid]?@1#8=null eligibleLeaderReplicas:[i32]?@2#6=null lastKnownElr:[i32]?@2#7=null`)},
	7: {"FENCE_BROKER", flexible("id:i32 epoch:i64")},
	8: {"UNFENCE_BROKER", flexible("id:i32 epoch:i64")},
	9: {"REMOVE_TOPIC", flexible("topicId:uuid")},
	10: {"DELEGATION_TOKEN", flexible(`owner:str requester:str renewers:[str] issueTimestamp:i64 maxTimestamp:i64
		expirationTimestamp:i64 tokenId:str`)},
	11: {"USER_SCRAM_CREDENTIAL", flexible("name:str mechanism:i8 salt:bytes storedKey:bytes serverKey:bytes iterations:i32")},
	12: {"FEATURE_LEVEL", flexible("name:str featureLevel:i16")},
	14: {"CLIENT_QUOTA", flexible("entity:[{entityType:str entityName:str?}] key:str value:f64 remove:bool")},
	15: {"PRODUCER_IDS", flexible("brokerId:i32 brokerEpoch:i64 nextProducerId:i64")},
	17: {"BROKER_REGISTRATION_CHANGE", versioned(3, 0, `brokerId:i32 brokerEpoch:i64 fenced:i8#0 inControlledShutdown:i8@1#1
		logDirs:[uuid]@2#2 cordonedLogDirs:[uuid]?@3#3=null`)},
	18: {"ACCESS_CONTROL_ENTRY", flexible(`id:uuid resourceType:i8 resourceName:str patternType:i8 principal:str host:str
		operation:i8 permissionType:i8`)},
	19: {"REMOVE_ACCESS_CONTROL_ENTRY", flexible("id:uuid")},
	20: {"NO_OP", flexible("")},
	21: {"ZK_MIGRATION_STATE", flexible("zkMigrationState:i8")},
	22: {"REMOVE_USER_SCRAM_CREDENTIAL", flexible("name:str mechanism:i8")},
	23: {"BEGIN_TRANSACTION", flexible("name:str?#0=null")},
	24: {"END_TRANSACTION", flexible("")},
	25: {"ABORT_TRANSACTION", flexible("reason:str?#0=null")},
	26: {"REMOVE_DELEGATION_TOKEN", flexible("tokenId:str")},
	27: {"REGISTER_CONTROLLER", flexible("controllerId:i32 incarnationId:uuid zkMigrationReady:bool endPoints:" + endpoints + " features:" + features)},
	28: {"CLEAR_ELR", flexible("topicName:str")},
	29: {"UNREGISTER_CONTROLLER", flexible("controllerId:i32")},
}

// keyedType is a record of a coordinator's topic. Its number starts the key.
type keyedType struct{ key, value *message }

const (
	memberEpochs    = "memberEpoch:i32 previousMemberEpoch:i32 state:i8 "
	partitionsByID  = "[{topicId:uuid partitions:[i32]}]"
	epochPartitions = "[{topicId:uuid partitions:[i32] assignmentEpochs:[i32]?#0}]"
	namedPartitions = "[{topicId:uuid topicName:str partitions:[i32]}]"
	tasks           = "[{subtopologyId:str partitions:[i32]}]"
	epochTasks      = "[{subtopologyId:str partitions:[i32] assignmentEpochs:[i32]?#0}]"
	pairs           = "[{key:str value:str}]"
	streamsTopics   = "[{name:str partitions:i32 replicationFactor:i16 topicConfigs:" + pairs + "}]"
	stateBatches    = "[{firstOffset:i64 lastOffset:i64 deliveryState:i8 deliveryCount:i16}]"
)

var (
	commitKey       = plain("group:str topic:str partition:i32")
	groupKey        = plain("groupId:str")
	memberKey       = plain("groupId:str memberId:str")
	shareKey        = plain("groupId:str topicId:uuid partition:i32")
	assignmentEpoch = flexible("assignmentEpoch:i32 assignmentTimestamp:i64#0")

	consumerSubscription = versioned(3, never, `topics:[str] userData:bytes? ownedPartitions:[{topic:str partitions:[i32]}]@1
		generationId:i32@2 rackId:str?@3`)
	consumerAssignment = versioned(3, never, "assignedPartitions:[{topic:str partitions:[i32]}] userData:bytes?")
)

var groupTypes = [...]keyedType{
	0: {commitKey, plain("offset:i64 metadata:str commitTimestamp:i64")},
	1: {commitKey, versioned(4, 4, "offset:i64 leaderEpoch:i32@3 metadata:str commitTimestamp:i64 expireTimestamp:i64@1-1 topicId:uuid@4#0")},
	2: {plain("group:str"), versioned(4, 4, `protocolType:protocolType generation:i32 protocol:str? leader:str?
		currentStateTimestamp:i64@2 members:[{memberId:str groupInstanceId:str?@3 clientId:str clientHost:str
		rebalanceTimeout:i32@1 sessionTimeout:i32 subscription:subscription assignment:assignment}]`)},

	// Consumer groups.
	3: {groupKey, flexible("epoch:i32 metadataHash:i64#0")},
	4: {groupKey, flexible("topics:[{topicId:uuid topicName:str numPartitions:i32 partitionMetadata:[{partition:i32 racks:[str]}]}]")},
	5: {memberKey, flexible(`instanceId:str? rackId:str? clientId:str clientHost:str subscribedTopicNames:[str]
		subscribedTopicRegex:str? rebalanceTimeoutMs:i32 serverAssignor:str?
		classicMemberMetadata:{sessionTimeoutMs:i32 supportedProtocols:[{name:str metadata:bytes}]}?#0`)},
	6:  {groupKey, assignmentEpoch},
	7:  {memberKey, flexible("topicPartitions:" + partitionsByID)},
	8:  {memberKey, flexible(memberEpochs + "assignedPartitions:" + epochPartitions + " partitionsPendingRevocation:" + epochPartitions)},
	16: {plain("groupId:str regularExpression:str"), flexible("topics:[str] version:i64 timestamp:i64")},

	// Share groups.
	10: {memberKey, flexible("rackId:str? clientId:str clientHost:str subscribedTopicNames:[str]")},
	11: {groupKey, flexible("epoch:i32 metadataHash:i64")},
	12: {groupKey, assignmentEpoch},
	13: {memberKey, flexible("topicPartitions:" + partitionsByID)},
	14: {memberKey, flexible(memberEpochs + "assignedPartitions:" + partitionsByID)},
	15: {groupKey, flexible("initializingTopics:" + namedPartitions + " initializedTopics:" + namedPartitions +
		" deletingTopics:[{topicId:uuid topicName:str}]")},

	// Streams groups.
	17: {groupKey, flexible(`epoch:i32 metadataHash:i64 validatedTopologyEpoch:i32#0=-1 lastAssignmentConfigs:` + pairs + `?#1
		storedDescriptionTopologyEpoch:i32#2=-1 failedDescriptionTopologyEpoch:i32#3=-1`)},
	19: {memberKey, flexible(`instanceId:str? rackId:str? clientId:str clientHost:str rebalanceTimeoutMs:i32 topologyEpoch:i32
		processId:str userEndpoint:{host:str port:u16}? clientTags:` + pairs)},
	20: {groupKey, assignmentEpoch},
	21: {memberKey, flexible("activeTasks:" + tasks + " standbyTasks:" + tasks + " warmupTasks:" + tasks)},
	22: {memberKey, flexible(memberEpochs + "activeTasks:" + epochTasks + " standbyTasks:" + epochTasks + " warmupTasks:" + epochTasks +
		" activeTasksPendingRevocation:" + epochTasks + " standbyTasksPendingRevocation:" + epochTasks +
		" warmupTasksPendingRevocation:" + epochTasks)},
	23: {groupKey, flexible(`epoch:i32 subtopologies:[{subtopologyId:str sourceTopics:[str] sourceTopicRegex:[str]
		stateChangelogTopics:` + streamsTopics + ` repartitionSinkTopics:[str] repartitionSourceTopics:` + streamsTopics + `
		copartitionGroups:[{sourceTopics:[i16] sourceTopicRegex:[i16] repartitionSourceTopics:[i16]}]}]`)},
}

var transactionTypes = [...]keyedType{
	0: {plain("transactionalId:str"), versioned(1, 1, `producerId:i64 previousProducerId:i64#0=-1 nextProducerId:i64#1=-1
		producerEpoch:i16 nextProducerEpoch:i16#3=-1 transactionTimeoutMs:i32 transactionStatus:txnState
		transactionPartitions:[{topic:str partitionIds:[i32]}]? transactionLastUpdateTimestampMs:i64
		transactionStartTimestampMs:i64 clientTransactionVersion:i16#2`)},
}

var shareTypes = [...]keyedType{
	0: {shareKey, flexible(`snapshotEpoch:i32 stateEpoch:i32 leaderEpoch:i32 startOffset:i64 deliveryCompleteCount:i32#0=-1
		createTimestamp:i64 writeTimestamp:i64 stateBatches:` + stateBatches)},
	1: {shareKey, flexible("snapshotEpoch:i32 leaderEpoch:i32 startOffset:i64 deliveryCompleteCount:i32#0=-1 stateBatches:" + stateBatches)},
}

type controlType struct {
	name string
	// label comes before the JSON in Kafka's output; a transaction marker has neither.
	label string
	value *message
}

const voters = "[{voterId:i32 voterDirectoryId:uuid@1}]"

var controlTypes = [...]controlType{
	{"ABORT", "", nil},
	{"COMMIT", "", nil},
	{"LEADER_CHANGE", "LeaderChange:", versioned(1, 0, "version:i16 leaderId:i32 voters:"+voters+" grantingVoters:"+voters)},
	{"SNAPSHOT_HEADER", "SnapshotHeader", flexible("version:i16 lastContainedLogTimestamp:i64")},
	{"SNAPSHOT_FOOTER", "SnapshotFooter", flexible("version:i16")},
	{"KRAFT_VERSION", "KRaftVersion", flexible("version:i16 kRaftVersion:i16")},
	{"KRAFT_VOTERS", "KRaftVoters", flexible(`version:i16 voters:[{voterId:i32 voterDirectoryId:uuid
		endpoints:[{name:str host:str port:u16}] kRaftVersionFeature:{minSupportedVersion:i16 maxSupportedVersion:i16}}]`)},
}
