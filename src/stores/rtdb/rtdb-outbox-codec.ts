import type { DataSnapshot } from 'firebase-admin/database';
import { withJson } from '../../engine/outbox/json-record.ts';
import type { Codec, Ref, Version } from '../../engine/outbox/outbox-store.ts';
import { isMarked } from './rtdb-claim.ts';
import { exportOf } from './rtdb-export.ts';
import { isNode } from './rtdb-values.ts';

/** A record as it was read. */
export interface Stored {
  readonly path: string;
  /** As `val()` gives it, with any pieces that a claim has taken out. */
  readonly data: unknown;
  readonly snapshot?: DataSnapshot;
}

export function toRef(path: string): Ref {
  const id = path.slice(path.lastIndexOf('/') + 1);
  return { collection: path.slice(0, Math.max(0, path.lastIndexOf('/'))), id, key: id };
}

/** With sorted keys, so that equal values give equal text. */
export const toJson = (data: unknown): string =>
  JSON.stringify(data, (_, value: unknown) =>
    isNode(value) && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );

const toRaw = (json: string): string => Buffer.from(json).toString('base64');
const fromRaw = (raw: string): string => Buffer.from(raw, 'base64').toString();

function rawOf(snapshot: DataSnapshot): string | undefined {
  const whole = exportOf(snapshot);
  // Of a record that is being removed in pieces, the snapshot has only a part.
  return whole && !isMarked(whole) ? toRaw(toJson(whole)) : undefined;
}

export function toVersion({ path, data, snapshot }: Stored): Version {
  return { ...toRef(path), data: toJson(data), raw: snapshot && rawOf(snapshot) };
}

/** What a REST write takes to bring the record back. */
export const writable = ({ data, raw }: Version): unknown => JSON.parse(raw === undefined ? data : fromRaw(raw));

export const codec: Codec = {
  decode: ({ data }) => JSON.parse(data, (_, value: unknown) => value ?? undefined),

  record({ id, data }) {
    const value: unknown = JSON.parse(data);
    return { ...(isNode(value) && value), $key: id };
  },

  withTime(version, field, time) {
    const retime = (data: string): Version => withJson({ ...version, data }, field.split('.'), time);
    return { ...retime(version.data), raw: version.raw && toRaw(retime(fromRaw(version.raw)).data) };
  },
};
