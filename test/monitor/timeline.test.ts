import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { Events } from '../../src/engine/events.ts';
import { SLOT, Timeline } from '../../src/monitor/dashboard/timeline.ts';

let events: Events;
let timeline: Timeline;
const wait = (slots) => vi.advanceTimersByTime(slots * SLOT);
const heartbeat = (worker, removed) =>
  timeline.follow({
    policies: [{ policy: 'a', worker, removed, recentLateness: 40 }],
    workers: [{ id: worker, seenAt: performance.now() }],
  });

beforeEach(() => {
  vi.useFakeTimers();
  events = new Events();
  timeline = new Timeline(events);
});
afterEach(() => vi.useRealTimers());

describe('the timeline', () => {
  it('weighs a sample by the records that it stands for, and forgets after five minutes', () => {
    events.emit('removed', { policy: 'a', count: 90, lateness: [100] });
    events.emit('removed', { policy: 'b', count: 10, lateness: [1000, 1200] });
    wait(2);
    expect(timeline.series(['a', 'b'])).toEqual({ perSecond: [50, 0], average: [200, null], worst: [1200, null] });
    expect(timeline.series(['b']).perSecond).toEqual([5, 0]);
    wait(149);
    expect(timeline.series(['a', 'b']).perSecond).toEqual(Array(150).fill(0));
  });

  it("spreads another worker's total between its heartbeats, and carries its pace only until the next is due", () => {
    heartbeat('other', 1000);
    wait(2);
    heartbeat('other', 1400);
    wait(5);
    expect(timeline.series(['a']).perSecond).toEqual([100, 100, 100, 100, 100, 0, 0]);
    expect(timeline.series(['a']).worst[0]).toBe(40);
  });

  it("counts neither its own worker twice, nor a new holder's total as new", () => {
    heartbeat('self', 0);
    events.emit('removed', { policy: 'a', count: 20, lateness: [] });
    events.emit('pulse', { policy: 'a', lateness: 0, lastSuccess: 0 });
    wait(1);
    heartbeat('self', 20);
    wait(3);
    heartbeat('other', 9000);
    expect(timeline.series(['a']).perSecond).toEqual([10, 0, 0, 0]);
  });
});
