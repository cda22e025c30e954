#include "ingest/kafka_source.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "ingest/input/message_decoder.h"

namespace limno::ingest {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kDefaultTimeoutMillis = 15'000;
constexpr std::chrono::seconds kLookForPartitionsEvery{30};
constexpr std::chrono::milliseconds kWaitForTheRest{250};
constexpr std::chrono::seconds kLongestOverrun{2};
constexpr size_t kMostPolledBytes = 16 << 20;

template <auto destroy>
struct Destroyer {
  template <typename Object>
  void operator()(Object* object) const {
    destroy(object);
  }
};
template <typename Object, auto destroy>
using Owned = std::unique_ptr<Object, Destroyer<destroy>>;

using MessagePtr = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;

// Reading each message once depends on these.
const Properties& fixed_settings() {
  static const Properties settings{{"auto.offset.reset", "error"},
                                   {"enable.auto.commit", "false"},
                                   {"enable.auto.offset.store", "false"},
                                   {"enable.partition.eof", "true"}};
  return settings;
}

std::optional<std::string_view> bytes_at(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(data), size);
}

class KafkaSource final : public Source {
 public:
  KafkaSource(std::string url, const KafkaOptions& kafka, const InputOptions& options,
              AppVersions applied)
      : url_(std::move(url)),
        stops_at_end_(kafka.stops_at_end),
        options_(options),
        applied_(std::move(applied)),
        timeout_millis_(static_cast<int>(
            integer_property(kafka.settings, "socket.timeout.ms", kDefaultTimeoutMillis))) {
    const std::string rest = url_.substr(kKafkaScheme.size());
    const size_t slash = rest.find('/');
    if (slash == 0 || slash == std::string::npos || slash + 1 == rest.size()) {
      fail(ErrorKind::invalid, "{} is not kafka://HOST:PORT/TOPIC", url_);
    }
    topic_name_ = rest.substr(slash + 1);
    decoder_ = new_message_decoder(topic_name_, options);
    connect(rest.substr(0, slash), kafka.settings);
    start_new_partitions();
  }

  ~KafkaSource() override {
    for (const auto& [number, partition] : partitions_) rd_kafka_consume_stop(topic_.get(), number);
  }
  KafkaSource(const KafkaSource&) = delete;
  KafkaSource& operator=(const KafkaSource&) = delete;

  std::optional<Records> next(const Target& target, const Demand& demand) override {
    if (has_ended()) return std::nullopt;
    if (!stops_at_end_ && Clock::now() >= next_look_) look_for_partitions();
    std::vector<MessagePtr> held;
    std::vector<Message> messages;
    size_t bytes = 0;
    auto last_chance = Clock::time_point::max();
    while (bytes < kMostPolledBytes && !has_ended()) {
      const bool is_full = std::ssize(messages) >= demand.records;
      MessagePtr message = is_full ? nullptr : receive(demand.deadline);
      if (!message && !messages.empty() && decoder_->is_unfinished(messages.back())) {
        // A stream of nothing but deletes must still be committed.
        last_chance = std::min(last_chance, Clock::now() + kLongestOverrun);
        if (Clock::now() < last_chance) message = receive(Clock::now() + kWaitForTheRest);
      }
      if (!message) break;
      if (!is_wanted(*message)) continue;
      Partition& partition = partitions_.at(message->partition);
      partition.next = message->offset + 1;
      bytes += sizeof(Message) + message->key_len + message->len;
      messages.push_back({bytes_at(message->key, message->key_len),
                          bytes_at(message->payload, message->len), message->partition,
                          message->offset});
      held.push_back(std::move(message));
    }
    report_trouble();
    Records records =
        messages.empty() ? Records{.schema = target.schema} : decoder_->decode(target, messages);
    // Also where no message came, so that those that expire unread are missed.
    for (auto& [number, partition] : partitions_) {
      if (partition.reported == partition.next) continue;
      records.progress.push_back(
          {stream_of(number), partition.reported.value_or(partition.next), partition.next});
      partition.reported = partition.next;
    }
    return records;
  }

  Lag lag() const override {
    int64_t behind = 0;
    for (const auto& [number, partition] : partitions_) {
      int64_t low = 0;
      int64_t high = 0;
      rd_kafka_get_watermark_offsets(client_.get(), topic_name_.c_str(), number, &low, &high);
      behind += std::max<int64_t>(std::max(high, partition.end) - partition.next, 0);
    }
    return {.records = behind};
  }

 private:
  struct Partition {
    int64_t next = 0;  // after the last message taken, and the markers of transactions that follow
    int64_t end = 0;   // when it was started
    std::optional<int64_t> reported;
    bool has_hit_end = false;
    bool is_past_end = false;  // a message has been left for the next run
  };

  std::string stream_of(int32_t partition) const {
    return formatted("{}kafka:{}:{}:{}", kStreamPrefix, topic_name_, topic_id_, partition);
  }

  MessagePtr receive(Clock::time_point deadline) {
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    return MessagePtr(
        rd_kafka_consume_queue(queue_.get(), static_cast<int>(std::max<int64_t>(wait.count(), 0))));
  }

  void connect(const std::string& brokers, Properties settings) {
    for (const auto& [key, value] : fixed_settings()) {
      if (!settings.emplace(key, value).second) {
        fail(ErrorKind::invalid,
             "the Kafka option {} is limno's to set: offsets are kept in the table", key);
      }
    }
    settings.insert({{"bootstrap.servers", brokers},
                     {"client.id", "limno"},
                     {"enable.metrics.push", "false"},
                     {"fetch.queue.backoff.ms", "10"},
                     {"fetch.wait.max.ms", "100"},
                     {"log_level", "0"}});
    Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> config(rd_kafka_conf_new());
    std::array<char, 512> problem{};
    for (const auto& [key, value] : settings) {
      if (rd_kafka_conf_set(config.get(), key.c_str(), value.c_str(), problem.data(),
                            problem.size()) != RD_KAFKA_CONF_OK) {
        fail(ErrorKind::invalid, "the Kafka option {}: {}", key, problem.data());
      }
    }
    rd_kafka_conf_set_opaque(config.get(), this);
    rd_kafka_conf_set_error_cb(config.get(),
                               [](rd_kafka_t*, int code, const char* reason, void* self) {
                                 // It follows the error that says why.
                                 if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
                                   static_cast<KafkaSource*>(self)->trouble_ = reason;
                               });
    client_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, config.get(), problem.data(), problem.size()));
    if (!client_) fail(ErrorKind::invalid, "{}: {}", url_, problem.data());
    static_cast<void>(config.release());  // NOLINT(bugprone-unused-return-value): the client has it
    topic_.reset(rd_kafka_topic_new(client_.get(), topic_name_.c_str(), nullptr));
    if (!topic_) check(rd_kafka_last_error());
    queue_.reset(rd_kafka_queue_new(client_.get()));
  }

  void check(rd_kafka_resp_err_t code) {
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    rd_kafka_poll(client_.get(), 0);
    const bool is_missing = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    fail(is_missing ? ErrorKind::not_found : ErrorKind::io, "{}: {}{}", url_,
         is_missing ? "there is no such topic" : rd_kafka_err2str(code),
         trouble_.empty() || is_missing ? "" : ": " + std::exchange(trouble_, {}));
  }

  // The client reconnects by itself.
  void report_trouble() {
    rd_kafka_poll(client_.get(), 0);
    if (trouble_.empty() || Clock::now() < quiet_until_) return;
    quiet_until_ = Clock::now() + kLookForPartitionsEvery;
    options_.notify(formatted("{}: {}; trying on", url_, std::exchange(trouble_, {})));
  }

  void look_for_partitions() {
    try {
      start_new_partitions();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::io) throw;
      options_.notify(std::string(error.what()) + "; trying on");
    }
  }

  void start_new_partitions() {
    next_look_ = Clock::now() + kLookForPartitionsEvery;
    const rd_kafka_metadata_t* answer = nullptr;
    check(rd_kafka_metadata(client_.get(), 0, topic_.get(), &answer, timeout_millis_));
    const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
    check(metadata->topic_cnt == 1 ? metadata->topics->err
                                   : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    const std::string id = identify_topic();
    if (topic_id_.empty()) topic_id_ = id;
    if (topic_id_ != id)
      fail(ErrorKind::invalid, "{} has been made anew; run again to read it", url_);
    for (int32_t number = 0; number < metadata->topics->partition_cnt; ++number) {
      if (!partitions_.contains(number)) start(number);
    }
  }

  // Offsets mean something only in one life of a topic, whatever address it is reached by. Before
  // Kafka 2.8 every topic has the same id, and only the cluster's tells them apart.
  std::string identify_topic() {
    const char* name = topic_name_.c_str();
    const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> topics(
        rd_kafka_TopicCollection_of_topic_names(&name, 1));
    const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> answers(
        rd_kafka_queue_new(client_.get()));
    rd_kafka_DescribeTopics(client_.get(), topics.get(), nullptr, answers.get());
    const Owned<rd_kafka_event_t, rd_kafka_event_destroy> answer(
        rd_kafka_queue_poll(answers.get(), timeout_millis_));
    check(answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT);
    size_t count = 0;
    const auto* const* found = rd_kafka_DescribeTopics_result_topics(
        rd_kafka_event_DescribeTopics_result(answer.get()), &count);
    check(count == 1 ? rd_kafka_error_code(rd_kafka_TopicDescription_error(*found))
                     : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);

    char* cluster = rd_kafka_clusterid(client_.get(), timeout_millis_);
    if (cluster == nullptr) fail(ErrorKind::io, "{}: the cluster does not tell its id", url_);
    std::string id = formatted("{}:{}", cluster,
                               rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(*found)));
    rd_kafka_mem_free(client_.get(), cluster);
    return id;
  }

  void start(int32_t number) {
    int64_t low = 0;
    int64_t high = 0;
    check(rd_kafka_query_watermark_offsets(client_.get(), topic_name_.c_str(), number, &low, &high,
                                           timeout_millis_));
    const auto stored = applied_.find(stream_of(number));
    const int64_t first = stored == applied_.end() || options_.force ? low : stored->second;
    if (first > high) {
      fail(ErrorKind::invalid,
           "{} partition {} ends at offset {}, but the table has applied it up to {}; --force "
           "reads the topic from its start",
           url_, number, high, first);
    }
    if (first < low) fail_for_gap(number, first);
    if (rd_kafka_consume_start_queue(topic_.get(), number, first, queue_.get()) != 0) {
      check(rd_kafka_last_error());
    }
    partitions_[number] = {.next = first, .end = high};
  }

  [[noreturn]] void fail_for_gap(int32_t partition, int64_t offset) const {
    fail(ErrorKind::invalid,
         "{} partition {} no longer has offset {}, which the table needs next; --force goes on "
         "without the lost messages, from the start of every partition",
         url_, partition, offset);
  }

  bool is_wanted(const rd_kafka_message_t& message) {
    const auto found = partitions_.find(message.partition);
    if (found == partitions_.end()) check(message.err);
    Partition& partition = partitions_.at(message.partition);
    if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      fail_for_gap(message.partition, partition.next);
    }
    if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      if (!partition.is_past_end) partition.next = std::max(partition.next, message.offset);
      partition.has_hit_end = true;
      return false;
    }
    check(message.err);
    if (!stops_at_end_ || message.offset < partition.end) return true;
    partition.has_hit_end = partition.is_past_end = true;
    return false;
  }

  bool has_ended() const {
    return stops_at_end_ && std::ranges::all_of(partitions_, [](const auto& entry) {
             return entry.second.has_hit_end || entry.second.next >= entry.second.end;
           });
  }

  std::string url_;
  bool stops_at_end_;
  InputOptions options_;
  AppVersions applied_;
  int timeout_millis_;
  std::string topic_name_;
  std::string topic_id_;
  std::string trouble_;  // the client's last complaint
  std::unique_ptr<MessageDecoder> decoder_;
  Owned<rd_kafka_t, rd_kafka_destroy> client_;
  Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
  Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue_;
  std::map<int32_t, Partition> partitions_;
  Clock::time_point next_look_;
  Clock::time_point quiet_until_;
};

}  // namespace

std::unique_ptr<Source> open_kafka(const std::string& url, const KafkaOptions& kafka,
                                   const InputOptions& options, const AppVersions& applied) {
  return std::make_unique<KafkaSource>(url, kafka, options, applied);
}

}  // namespace limno::ingest
