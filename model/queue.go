package model

import "time"

// Style is how a queue hands out its messages. Rules go by it, not by broker.
type Style string

// The styles of queue.
const (
	Competing   Style = "competing"   // consumers take from one list as they have room
	Session     Style = "session"     // one subscriber's private queue
	Pool        Style = "pool"        // messages are dealt to member sessions
	Partitioned Style = "partitioned" // each partition of a log has one owner
)

// Role marks a queue whose depth is no ordinary backlog.
type Role string

// An ordinary queue has the empty role.
const (
	Stream     Role = "stream"    // retained whether read or not
	Broadcast  Role = "broadcast" // every consumer reads everything
	Retry      Role = "retry"
	DeadLetter Role = "dead-letter"
)

// Queue is one row of a sample.
type Queue struct {
	QueueInfo
	QueueFigures `json:"-"`
	ObservedAt   Time `json:"-"`

	Topics     []string    `json:",omitempty"`
	Consumers  []Consumer  `json:",omitempty"`
	Partitions []Partition `json:",omitempty"`
	Extra      *Extra      `json:"-"`
}

// QueueInfo is the part of a queue that seldom changes.
type QueueInfo struct {
	ID    string // unique within the source
	Name  string
	Own   string `json:",omitempty"` // the name that the broker's tools take
	Scope string `json:",omitempty"` // virtual host or consumer group
	Node  string `json:",omitempty"`
	Type  string `json:",omitempty"` // the broker's word
	// Owner is the connection that the queue is deleted with.
	Owner string `json:",omitempty"`
	Style Style
	Role  Role `json:",omitempty"`
	// Pool is the pool that this session serves, where its load is judged.
	Pool     string `json:",omitempty"`
	Strategy string `json:",omitempty"` // how messages or partitions are dealt

	// Step is how often the broker refreshes the counters; 0 means live.
	Step time.Duration `json:",omitempty"`
	TTL  time.Duration `json:",omitempty"`
	// Expiry is how long a session outlives its connection.
	Expiry time.Duration `json:",omitempty"`
	// Born changes when the queue is replaced by a new one of the same name.
	Born Time `json:",omitempty"`
	// Epoch changes when the counters start again.
	Epoch int64 `json:",omitempty"`

	Brief         bool `json:",omitempty"` // only the depth was fetched, and perhaps who consumes
	Members       bool `json:",omitempty"` // Consumers was fetched
	Partial       bool `json:",omitempty"` // part of the queue could not be read
	Down          bool `json:",omitempty"`
	Exclusive     bool `json:",omitempty"` // it is deleted with its Owner
	AutoDelete    bool `json:",omitempty"` // it is deleted with its last consumer
	Refuses       bool `json:",omitempty"` // when full it refuses instead of evicting
	DeadLetters   bool `json:",omitempty"` // what it discards goes to another queue
	LimitsRetries bool `json:",omitempty"`
	Unowned       bool `json:",omitempty"` // consumers share every partition
	BrokerExpiry  bool `json:",omitempty"` // Expiry is the broker's setting, not the client's
	FireAndForget bool `json:",omitempty"` // some of its traffic is never acknowledged
}

// QueueFigures are a queue's numbers. Counters are cumulative.
type QueueFigures struct {
	Depth     Num // waiting; on a competing queue this includes Held
	Held      Num // delivered and not yet acknowledged
	Limit     Num // on waiting messages; 0 is none
	ByteShare Num // how much of a limit in bytes is used, 0 to 1
	Attached  Num // number of consumers

	In, Out, Delivered, Redelivered Num

	InRate, OutRate Num // the broker's own, where they are true
	// Handled is the last minute's rate by a witness other than the offsets.
	Handled Num
	// Revision changes whenever the broker rewrites the gauges.
	Revision Num
	Behind   Num // age of the oldest waiting message, in seconds
}

// Extra holds what only some polls of some queues carry.
type Extra struct {
	// Losses are the queue's own counters. One that is absent stands at 0.
	Losses []LossCount `json:",omitempty"`
	// Fill splits the waiting messages by topic, largest first.
	Fill []TopicCount `json:",omitempty"`
	// Unreadable is the nodes that keep some of the topic from its consumers.
	Unreadable []Shard `json:",omitempty"`
	// The broker's own history, oldest first.
	PastDepth []Point `json:",omitempty"`
	PastIn    []Point `json:",omitempty"`
	PastOut   []Point `json:",omitempty"`
}

// Shard is a topic's settings on one node. A command that changes one must repeat the others.
type Shard struct {
	Node, Address string
	// Read and Write are numbers of partitions.
	Read, Write int
	Permission  int
	// Closed says that the permission forbids reading.
	Closed                         bool `json:",omitempty"`
	Ordered, Unit, UnitSubscribers bool `json:",omitempty"`
}

// TopicCount is a number of messages on one topic.
type TopicCount struct {
	Topic     string
	Publisher string `json:",omitempty"`
	Count     int64
}

// Consumer is one reader of a queue.
type Consumer struct {
	ConsumerInfo
	ConsumerFigures `json:"-"`
}

// ConsumerInfo is the part of a consumer that seldom changes.
type ConsumerInfo struct {
	Key     string // unique within the queue; twins differ in it
	ID      string // client id or consumer tag
	Name    string `json:",omitempty"` // of its connection
	User    string `json:",omitempty"`
	Address string `json:",omitempty"`
	Node    string `json:",omitempty"`
	// Connection is the name that the broker's tools know its connection by.
	Connection string `json:",omitempty"`
	Language   string `json:",omitempty"`
	// Topics and Selector are what the client itself says it subscribes to.
	Topics   string `json:",omitempty"`
	Selector string `json:",omitempty"`
	// Special says why its load is not comparable with its peers'.
	Special string `json:",omitempty"`

	Connected  Time          `json:",omitempty"`
	Started    Time          `json:",omitempty"` // its process, on its own clock
	Offline    Time          `json:",omitempty"` // since when
	Epoch      int64         `json:",omitempty"` // changes when the counters start again
	AckTimeout time.Duration `json:",omitempty"`

	AutoAck      bool `json:",omitempty"`
	Uncounted    bool `json:",omitempty"` // the broker keeps no counters for it
	Unresponsive bool `json:",omitempty"`
	Congested    bool `json:",omitempty"` // its socket is backed up
}

// ConsumerFigures are a consumer's numbers. Counters are cumulative.
type ConsumerFigures struct {
	Offered, Done Num
	Held, Limit   Num // a Limit of 0 is none
	Backlog       Num // waiting for this consumer alone
	// The broker's or the client's own figures.
	Rate, FailRate, HandlerMillis Num
}

// Partition is one log of a partitioned queue.
type Partition struct {
	PartitionInfo
	PartitionFigures `json:"-"`
}

// PartitionInfo names a partition and its owner.
type PartitionInfo struct {
	Node      string
	Number    int
	Owner     string `json:",omitempty"` // a consumer's ID
	Predicted bool   `json:",omitempty"` // Owner is worked out, not reported
	WriteOnly bool   `json:",omitempty"`
}

// PartitionFigures are offsets. Committed is unknown if there never was a commit.
type PartitionFigures struct {
	Start, End, Committed Num
	Cached                Num // fetched by the owner and not finished
}

// Lag is the number of messages that still exist and are not consumed.
func (p PartitionFigures) Lag() float64 {
	return max(0, p.End.Float()-max(p.Start.Or(0), p.Committed.Or(0)))
}

// Waiting is the number of messages that count against the queue's limit.
func (q *Queue) Waiting() float64 {
	if q.Style == Competing {
		return max(0, q.Depth.Float()-q.Held.Or(0))
	}
	return q.Depth.Float()
}

// Full reports whether the queue is at, or within a breath of, a limit.
func (q *Queue) Full() bool {
	const nearly = 0.98
	return q.Limit.Float() > 0 && q.Waiting() >= nearly*q.Limit.Float() || q.ByteShare.Float() >= nearly
}
