import { bytesIn, rawBytesIn, type Section, type Slice } from '../../storage/parts/part.js';
import type { NamespaceParts } from '../../storage/state/catalog.js';

export interface StoredDay {
  readonly day: number;
  readonly rows: number;
  /** Where a file has several days, its share of that file. */
  readonly bytes: number;
  readonly sections: readonly Section[];
}

/**
 * Makes a function that measures one day of a namespace. It splits a file of several days once, and remembers the
 * result.
 */
export function dayReader(): (day: number, sections: readonly Section[]) => StoredDay {
  let packs: Map<Section, Map<number, readonly [rows: number, bytes: number]>> | undefined;
  const unpack = (section: Section): Map<number, readonly [number, number]> => {
    const bytesPerRaw = bytesIn(section) / rawBytesIn(section);
    return new Map(section.slices.map(({ day, rows, rawBytes }) => [day, [rows, rawBytes * bytesPerRaw]]));
  };
  return (day, sections) => {
    let rows = 0;
    let bytes = 0;
    for (const section of sections) {
      if (section.slices.length === 1) {
        rows += (section.slices[0] as Slice).rows;
        bytes += bytesIn(section);
        continue;
      }
      packs ??= new Map();
      const days = packs.get(section) ?? unpack(section);
      packs.set(section, days);
      const [ownRows, ownBytes] = days.get(day) ?? [0, 0];
      rows += ownRows;
      bytes += ownBytes;
    }
    return { day, rows, bytes, sections };
  };
}

const STOP = { break: true };

/** Oldest first, from `first` up to the day before `end`, for as long as `take` says to go on. */
export function forEachStoredDay(
  { days }: NamespaceParts,
  first: number,
  end: number,
  take: (stored: StoredDay) => boolean,
): void {
  const read = dayReader();
  days.forRange(first, end, false, (day, sections) => (take(read(day, sections)) ? undefined : STOP));
}

export function storedDays(holding: NamespaceParts, first: number, end: number): StoredDay[] {
  const all: StoredDay[] = [];
  forEachStoredDay(holding, first, end, (stored) => all.push(stored) > 0);
  return all;
}

export function bytesOfDays(days: Iterable<StoredDay>): number {
  let total = 0;
  for (const { bytes } of days) total += bytes;
  return total;
}
