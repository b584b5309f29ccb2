#include "tests/sim/rollout/stage.h"

namespace nodelock::sim {

Actor::Actor(Stage& stage, const std::function<void()>& script) : stage_(stage) {
  thread_ = std::thread([this, script] {
    may_run_.acquire();
    try {
      if (!must_end_) script();
    } catch (const Violation&) {
      violation_ = std::current_exception();
    } catch (const CurtainFalls&) {
      violation_ = nullptr;
    }
    has_ended_ = true;
    has_paused_.release();
  });
  wake_after(1ms);
}

Actor::~Actor() {
  must_end_ = true;
  may_run_.release();
  thread_.join();
}

void Actor::wake_after(Micros span) {
  stage_.after(span, [this, turn = turn_] {
    if (turn == turn_ && !has_ended_) resume();
  });
}

void Actor::resume() {
  ++turn_;
  may_run_.release();
  has_paused_.acquire();
  if (violation_) std::rethrow_exception(violation_);
}

void Actor::doze(Micros until) {
  wake_after(std::max(until - stage_.now(), 1us));
  has_paused_.release();
  may_run_.acquire();
  if (must_end_) throw CurtainFalls{};
}

void Actor::sleep(Micros span) {
  for (const Micros until = stage_.now() + span; stage_.now() < until;) doze(until);
}

void Line::send(std::int64_t number, const Request& request) {
  validate(request);
  stage_.submit(*this, number, request);
}

void Line::hang_up() {
  stage_.withdraw_all(*this);
  answers_.clear();
  is_broken_ = false;
}

Result Line::call(const Request& request, const std::function<bool()>& meanwhile) {
  const Millis* wait = wait_of(request);
  const Micros give_up = stage_.now() + agent_timeout + (wait != nullptr ? *wait : 0ms);
  send(0, request);
  while (answers_.empty() && stage_.now() < give_up && !(meanwhile && meanwhile())) {
    if (std::exchange(is_broken_, false)) send(0, request);
    actor_.doze(meanwhile ? std::min(give_up, stage_.now() + 1s) : give_up);
  }
  Result answer =
      answers_.empty() ? Error{Code::unavailable, "no answer"} : answers_.front().second;
  hang_up();
  return answer;
}

void Line::step(Talker& talker, BootTime now) {
  for (; !answers_.empty(); answers_.pop_front())
    talker.on_answer(answers_.front().first, answers_.front().second, now);
  if (std::exchange(is_broken_, false))
    talker.on_disconnect({Code::unavailable, "it has restarted"}, now);
  const Talker::Output output = talker.advance(now);
  if (output.hangs_up) hang_up();
  for (const auto& [number, request] : output.requests) send(number, request);
}

void Stage::submit(Line& line, std::int64_t number, const Request& request) {
  const core::Ticket ticket = ++last_ticket_;
  const std::string* lock = lock_name(request);
  open_[ticket] = {&line, number, lock != nullptr ? *lock : ""};
  if (off_.contains(line.node_)) return;
  at_agent(line.node_, agents_[line.node_].life, [=, this](Agent& agent, BootTime time) {
    if (open_.contains(ticket)) agent.fleet->submit(ticket, {.admin = true}, request, time);
  });
}

void Stage::withdraw_all(const Line& line) {
  std::erase_if(open_, [&](const auto& entry) {
    if (entry.second.line != &line) return false;
    after(0s, [this, ticket = entry.first, lock = entry.second.lock, node = line.node_,
               life = agents_[line.node_].life] {
      at_agent(node, life,
               [=](Agent& agent, BootTime time) { agent.fleet->withdraw(ticket, lock, time); });
    });
    return true;
  });
}

void Stage::on_answer(core::Ticket ticket, const Result& result) {
  const auto open = open_.extract(ticket);
  if (!open) return;
  open.mapped().line->answers_.emplace_back(open.mapped().number, result);
  open.mapped().line->actor_.wake();
}

void Stage::on_restart(std::size_t node) {
  std::erase_if(open_, [&](const auto& entry) {
    Line& line = *entry.second.line;
    if (line.node_ != node) return false;
    line.is_broken_ = true;
    line.actor_.wake();
    return true;
  });
}

void Stage::power_off(std::size_t node) {
  off_.insert(node);
  ++agents_[node].life;
}

void Stage::power_on(std::size_t node) {
  off_.erase(node);
  on_restart(node);
  start_agent(node);
}

}  // namespace nodelock::sim
