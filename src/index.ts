export type { Refused, RestoreOptions, RestoreReport } from './archive/restore.ts';
export { loadConfig } from './config/load-config.ts';
export type { ApplyOptions, ApplyReport } from './doctor/apply.ts';
export type { DoctorOptions, DoctorReport, Finding } from './doctor/doctor.ts';
export type { Explanation } from './doctor/explain.ts';
export type { FindingCode } from './doctor/finding.ts';
export type { Change, Plan, PlanOptions } from './doctor/plan.ts';
export type { Approve } from './engine/approval.ts';
export type { Clock } from './engine/clock.ts';
export type { EventMap } from './engine/events.ts';
export type { ExpiredRecord, ExpireHandler } from './engine/outbox/outbox.ts';
export type * from './engine/report.ts';
export type { Store, Usage } from './engine/store.ts';
export type { SweepOptions } from './engine/sweep.ts';
export type {
  InsertOptions,
  Partitioned,
  PartitionedRecord,
  PartitionPage,
  PartitionQuery,
} from './partitions/partitioned.ts';
export { type DeadlineOptions, deadline } from './policy/deadline.ts';
export { type ErrorCode, ShelflifeError } from './policy/error.ts';
export type { Policy } from './policy/policy.ts';
export type { AlertsConfig, Config, PolicyConfig } from './policy/schema.ts';
export type { Format } from './policy/time-format.ts';
export type { PageOptions, RecordEntry, RecordPage, Records, SetOptions } from './records/records.ts';
export type * from './shelf.ts';
export { shelflife } from './shelflife.ts';
export type { SqliteGuard } from './stores/sqlite/sqlite-guard.ts';
