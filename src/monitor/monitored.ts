import type { DoctorReport } from '../doctor/doctor.ts';
import type { EventMap } from '../engine/events.ts';
import type { Status } from '../engine/report.ts';
import type { Store } from '../engine/store.ts';
import type { Policy } from '../policy/policy.ts';

/** The part of a Shelf that monitoring uses. All of it is read-only. */
export interface Monitored {
  readonly store: Pick<Store, 'label' | 'tuning'>;
  readonly policies: readonly Policy[];
  on<K extends keyof EventMap>(name: K, listener: (event: EventMap[K]) => unknown): () => void;
  now(): Promise<number>;
  status(): Promise<Status>;
  forecast(policy: string, times: readonly number[], cap?: number): Promise<readonly number[]>;
  doctor(): Promise<DoctorReport>;
}
