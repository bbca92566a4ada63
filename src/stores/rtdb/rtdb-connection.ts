export type RtdbConnection = object;
