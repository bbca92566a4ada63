import type { EventMap } from '../engine/events.ts';
import type { Shelf } from '../shelf.ts';

/** The part of a Shelf that monitoring uses. All of it is read-only. */
export interface Monitored extends Pick<Shelf, 'store' | 'policies' | 'now' | 'status' | 'forecast' | 'doctor'> {
  on<K extends keyof EventMap>(
    name: K,
    listener: (event: EventMap[K]) => unknown,
    options?: { passive?: boolean },
  ): () => void;
}

/** Listens without taking the place of the process warning that trouble becomes when nobody logs it. */
export const overhear =
  (source: Pick<Monitored, 'on'>): Monitored['on'] =>
  (name, listener) =>
    source.on(name, listener, { passive: true });
