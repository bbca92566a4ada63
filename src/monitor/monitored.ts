import type { Shelf } from '../shelf.ts';

/** The part of a Shelf that monitoring uses. All of it is read-only. */
export type Monitored = Pick<Shelf, 'store' | 'policies' | 'on' | 'now' | 'status' | 'forecast' | 'doctor'>;

/** Listens without taking the place of the process warning that trouble becomes when nobody logs it. */
export const overhear =
  (source: Pick<Monitored, 'on'>): Monitored['on'] =>
  (name, listener) =>
    source.on(name, listener, { passive: true });
