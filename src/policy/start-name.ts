import type { FieldPolicy } from './policy.ts';
import type { PolicyConfig } from './schema.ts';

const START = new RegExp(
  '^((date|gmt|first|last)?(creat(ed?|ion)|insert(ed)?|added|made|issued|received|recorded|occurred|logged|' +
    'since|touched|updated?|modified)|last(seen|active|activity|access(ed)?))(at|on|date|time|ts)?$|' +
    '^(at|ts|[cm]?time|timestamp|date|创建时间|更新时间)$',
  'i',
);
const LATER_EVENT =
  /delet|remov|trash|archiv|clos|cancel|complet|finish|done|resolv|revok|disabl|deactiv|process|deliver|consum|(^|[._])(end|read|used)/i;

/**
 * A `since` such as `shippedAt` is absent until something has happened, and a stamp would start the clock on a live
 * record. So a name that is on neither list gets the safe side of both: it is not stamped, and its absence is reported.
 */
export function presenceOf({ since, where = {}, stamp }: PolicyConfig): Pick<FieldPolicy, 'stamp' | 'expected'> {
  if (stamp !== undefined || since === undefined) return { stamp: stamp ?? true, expected: stamp ?? true };
  if (Object.hasOwn(where, since)) return { stamp: false, expected: false };
  const isStart = START.test(since.slice(since.lastIndexOf('.') + 1).replace(/[\s_-]/g, ''));
  return { stamp: isStart, expected: isStart || !LATER_EVENT.test(since) };
}
