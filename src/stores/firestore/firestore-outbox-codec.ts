import type { DocumentData, DocumentReference, DocumentSnapshot } from 'firebase-admin/firestore';
import { withJson } from '../../engine/outbox/json-record.ts';
import type { Codec, Ref, Version } from '../../engine/outbox/outbox-store.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { comparable } from './firestore-expiry.ts';
import type { Time } from './firestore-wire.ts';

/** A value as it travels. The SDK's own values would not tell 1.0 from 1, nor hold every integer. */
interface Wire {
  readonly stringValue?: string;
  readonly booleanValue?: boolean;
  readonly nullValue?: unknown;
  readonly integerValue?: string | number;
  readonly doubleValue?: number;
  readonly timestampValue?: Time;
  readonly bytesValue?: Uint8Array;
  readonly referenceValue?: string;
  readonly geoPointValue?: { readonly latitude?: number; readonly longitude?: number };
  readonly arrayValue?: { readonly values?: readonly Wire[] };
  readonly mapValue?: { readonly fields?: Record<string, Wire> };
}

const mapValues = <A, B>(map: Record<string, A>, change: (value: A) => B): Record<string, B> =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value)]));

/** Sorted, since the server gives fields in no fixed order. */
const fieldsToJson = (fields: Record<string, Wire> = {}): Record<string, unknown> =>
  mapValues(Object.fromEntries(Object.entries(fields).sort(([a], [b]) => (a < b ? -1 : 1))), toJson);

const isTag = (map: object): boolean => Object.keys(map).length === 1 && Object.keys(map)[0]?.[0] === '$';

/** A whole number is an integer and a fraction a double; what that leaves out is tagged. */
function toJson(wire: Wire): unknown {
  const has = (kind: keyof Wire): boolean => Object.hasOwn(wire, kind) && wire[kind] !== undefined;
  if (has('stringValue')) return wire.stringValue;
  if (has('booleanValue')) return wire.booleanValue;
  if (has('integerValue')) {
    const integer = Number(wire.integerValue);
    return Number.isSafeInteger(integer) ? integer : { $integer: String(wire.integerValue) };
  }
  if (has('doubleValue')) {
    const double = Number(wire.doubleValue);
    if (Number.isFinite(double) && !Number.isInteger(double)) return double;
    return { $double: Object.is(double, -0) ? '-0' : String(double) };
  }
  if (wire.timestampValue) {
    const { seconds = 0, nanos = 0 } = wire.timestampValue;
    const whole = new Date(Number(seconds) * 1000).toISOString().slice(0, 19);
    return { $timestamp: `${whole}.${String(nanos).padStart(9, '0')}Z` };
  }
  if (wire.bytesValue) return { $bytes: Buffer.from(wire.bytesValue).toString('base64') };
  if (wire.referenceValue) return { $reference: wire.referenceValue };
  if (wire.geoPointValue) return { $geoPoint: [wire.geoPointValue.latitude ?? 0, wire.geoPointValue.longitude ?? 0] };
  if (wire.arrayValue) return (wire.arrayValue.values ?? []).map(toJson);
  if (wire.mapValue) {
    const map = fieldsToJson(wire.mapValue.fields);
    return isTag(map) ? { $map: map } : map;
  }
  return has('nullValue') ? null : { $other: wire };
}

function fromTag(tag: string, held: never): Wire {
  switch (tag) {
    case '$integer':
      return { integerValue: held };
    case '$double':
      return { doubleValue: Number(held) };
    case '$timestamp': {
      const [whole, nanos] = (held as string).slice(0, -1).split('.');
      return { timestampValue: { seconds: Date.parse(`${whole}Z`) / 1000, nanos: Number(nanos) } };
    }
    case '$bytes':
      return { bytesValue: Buffer.from(held, 'base64') };
    case '$reference':
      return { referenceValue: held };
    case '$geoPoint':
      return { geoPointValue: { latitude: held[0], longitude: held[1] } };
    case '$map':
      return { mapValue: { fields: mapValues(held, toWire) } };
    default:
      return held;
  }
}

function toWire(json: unknown): Wire {
  if (json === null) return { nullValue: 'NULL_VALUE' };
  if (typeof json === 'string') return { stringValue: json };
  if (typeof json === 'boolean') return { booleanValue: json };
  if (typeof json === 'number') return Number.isInteger(json) ? { integerValue: json } : { doubleValue: json };
  if (Array.isArray(json)) return { arrayValue: { values: json.map(toWire) } };
  const map = json as Record<string, never>;
  return isTag(map) ? fromTag(...(Object.entries(map)[0] as [string, never])) : fromTag('$map', map as never);
}

export const toRef = ({ id, parent }: DocumentReference): Ref => ({ collection: parent.path, id, key: id });

export function toVersion(snapshot: DocumentSnapshot): Version {
  const { _fieldsProto } = snapshot as unknown as { _fieldsProto?: Record<string, Wire> };
  return { ...toRef(snapshot.ref), data: JSON.stringify(fieldsToJson(_fieldsProto)) };
}

/** The SDK sends whatever `toProto` gives. Where it checks its input, it sees an empty map. */
export function writable({ data }: Version): DocumentData {
  return mapValues(JSON.parse(data), (json) => Object.defineProperty({}, 'toProto', { value: () => toWire(json) }));
}

export function firestoreCodec({ instance }: FirestoreConnection): Codec {
  const decode = ({ data }: Version): unknown =>
    mapValues(JSON.parse(data), (json) => instance._serializer.decodeValue(toWire(json) as never));
  return {
    decode,
    record: (version) => comparable(decode(version)),
    plain: ({ data }) => data.replace(/\{"\$double":"(-?\d+)"\}/g, '$1'),
    withTime: (version, field, time) =>
      withJson(version, field.split('.'), toJson(instance._serializer.encodeValue(time) as Wire)),
  };
}
