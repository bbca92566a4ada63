import { Counter, Gauge, Histogram, type Registry, register } from 'prom-client';
import type { PolicyState, PolicyStatus, Status } from '../engine/report.ts';
import { SECOND } from '../policy/duration.ts';
import { ShelflifeError } from '../policy/error.ts';
import { liveStatus } from './live-status.ts';
import { type Monitored, overhear } from './monitored.ts';

export interface MetricsOptions {
  /** prom-client's global registry by default. */
  readonly registry?: Pick<Registry, 'registerMetric' | 'removeSingleMetric' | 'getSingleMetric'>;
  /** `shelflife_` by default. A second shelf in one registry needs another. */
  readonly prefix?: string;
}

const STATES: readonly PolicyState[] = ['active', 'held', 'paused', 'waiting', 'blocked', 'failed'];
const LATENESS_BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300, 3600, 86_400];

const seconds = (ms: number | undefined): number | undefined => (ms === undefined ? undefined : ms / SECOND);

/** A gauge has no sample while its value is unknown: a zero would read as "all is well". */
const POLICY_GAUGES: [name: string, help: string, read: (status: PolicyStatus) => number | undefined][] = [
  ['oldest_overdue_seconds', 'Age of the oldest overdue record.', ({ lateness }) => seconds(lateness)],
  ['backlog_records', 'Expired records that are still there, counted up to a bound.', ({ backlog }) => backlog],
  ['outbox_records', 'Records in the outbox that wait for delivery.', ({ outbox }) => outbox?.waiting],
  ['outbox_parked_records', 'Records in the outbox whose delivery was given up.', ({ outbox }) => outbox?.parked],
  ['held', 'Whether the policy waits for approval.', ({ state }) => Number(state === 'held')],
  [
    'last_success_timestamp_seconds',
    'When a worker last found the policy up to date.',
    ({ lastSuccess }) => seconds(lastSuccess),
  ],
];

/** The same on every worker, since they come from the database. */
function statusGauges(shelf: Monitored, prefix: string): Gauge[] {
  const status = liveStatus(shelf);
  const gauge = (name: string, help: string, labelNames: string[], fill: (gauge: Gauge, status?: Status) => void) =>
    new Gauge({
      name: prefix + name,
      help,
      labelNames,
      registers: [],
      async collect() {
        const { value } = await status();
        this.reset();
        fill(this, value);
      },
    });
  return [
    gauge('database_up', 'Whether the database answers.', [], (up, status) => up.set(status ? 1 : 0)),
    gauge('workers', 'Live workers.', [], (workers, status) =>
      status ? workers.set(status.workers.length) : workers.remove(),
    ),
    gauge('state', "1 for the policy's state, 0 for the others.", ['policy', 'state'], (states, status) => {
      for (const { policy, state: current } of status?.policies ?? []) {
        for (const state of STATES) states.set({ policy, state }, Number(state === current));
      }
    }),
    ...POLICY_GAUGES.map(([name, help, read]) =>
      gauge(name, help, ['policy'], (values, status) => {
        for (const policy of status?.policies ?? []) {
          const value = read(policy);
          if (value !== undefined) values.set({ policy: policy.policy }, value);
        }
      }),
    ),
  ];
}

/** What this process has done and seen. */
function eventMetrics(shelf: Monitored, prefix: string) {
  const perPolicy = (name: string, help: string) => ({
    name: prefix + name,
    help,
    labelNames: ['policy'],
    registers: [],
  });
  // A counter that first appears at 1 has no increase for Prometheus to see, so each starts at 0.
  const counter = (name: string, help: string): Counter =>
    new Counter({
      ...perPolicy(name, help),
      collect() {
        for (const { name: policy } of shelf.policies) this.inc({ policy }, 0);
      },
    });
  const removed = counter('removed_records_total', 'Records that this process has removed.');
  const dropped = counter('dropped_partitions_total', 'Partitions that this process has dropped.');
  const failures = counter('failures_total', 'Steps and deliveries that failed in this process.');
  const lateness = new Histogram({
    ...perPolicy('lateness_seconds', 'Time from deadline to removal: of each record, or of a sample in a backlog.'),
    buckets: LATENESS_BUCKETS,
  });
  const stuck = new Gauge(perPolicy('stuck_records', 'Records that cannot expire and need attention.'));
  for (const { name: policy } of shelf.policies) lateness.zero({ policy });

  const on = overhear(shelf);
  const off = [
    on('removed', ({ policy, count, partitions = [], lateness: samples }) => {
      removed.inc({ policy }, count);
      dropped.inc({ policy }, partitions.length);
      const histogram = lateness.labels({ policy });
      for (const sample of samples) histogram.observe(sample / SECOND);
    }),
    on('failure', ({ policy = '' }) => failures.inc({ policy })),
    on('stuck', ({ policy, stuck: groups }) => {
      const count = groups.reduce((sum, group) => sum + (group.attention ? Math.max(group.count, 1) : 0), 0);
      stuck.set({ policy }, count);
    }),
    // Only the lease holder looks again, so what a former one saw would never be corrected.
    on('lease', ({ policy, held }) => held || stuck.remove({ policy })),
  ];
  return { metrics: { removed, dropped, failures, lateness, stuck }, off };
}

/** Adds a shelf's Prometheus metrics to a prom-client registry. The returned function takes them out again. */
export function addMetrics(shelf: Monitored, options: MetricsOptions = {}): () => void {
  const { registry = register, prefix = 'shelflife_' } = options;
  if (registry.getSingleMetric(`${prefix}database_up`)) {
    throw new ShelflifeError('USAGE', `This registry already has metrics that start with ${prefix}.`, {
      hint: 'Call addMetrics once for each shelf, and give a second shelf its own `prefix`.',
    });
  }
  const { metrics, off } = eventMetrics(shelf, prefix);
  const all = [...Object.values(metrics), ...statusGauges(shelf, prefix)];
  for (const metric of all) registry.registerMetric(metric);
  return () => {
    for (const stop of off) stop();
    for (const metric of all) registry.removeSingleMetric((metric as unknown as { name: string }).name);
  };
}
