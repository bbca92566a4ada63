import type { Inspector } from '../../doctor/inspector.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
export function rtdbInspector(_connection: RtdbConnection): Inspector {
  throw new Error('PLACEHOLDER');
}
