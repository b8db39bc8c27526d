/**
 * Three nouns describe stored rows. A *part* is one immutable Parquet file. A *section* is the rows of one
 * namespace in it; a part with several is *shared*. A *slice* is one UTC day of a section.
 */

import type { Measure } from '../../base/host/copy-files.js';
import type { SlotSet } from '../../base/model/slot-set.js';
import type { Fill } from './fill.js';

export const PARTS_DIRECTORY = 'parts';
export const SCRATCH_DIRECTORY = 'scratch';

export const isPartKey = (key: string): boolean => /^parts\/[\da-f]{24}-\d+\.parquet$/.test(key);

export interface PartFile {
  /** Its path from the data directory. No two files ever have the same. */
  readonly key: string;
  readonly bytes: number;
  readonly crc32: number;
  /** Of its footer alone. A small file has none, and nor has one that release 0.1 wrote. */
  readonly footer?: Measure;
  /** The size of all its rows as the log encodes them. It stands for the work of sorting them. */
  readonly rawBytes: number;
  /** Whether it holds several namespaces, whichever of them are still read from it. */
  readonly isShared: boolean;
  readonly writtenAt: number;
  /** Set for a shared part of one hot day. */
  readonly layer?: PlaceInLayer;
}

export interface PlaceInLayer {
  /** The parts of a day with the same id hold different namespaces. */
  readonly id: number;
  /** The range of the namespaces that were written to the file, whichever of them are still read from it. */
  readonly namespaceMin: number;
  readonly namespaceMax: number;
}

export interface Slice {
  readonly day: number;
  readonly rows: number;
  readonly rawBytes: number;
  readonly slots: SlotSet;
  /** Which typed slots its rows have, and where. Absent if they have none. */
  readonly fill?: Fill;
  /**
   * A bit for each double that some row gave as zero, as found in the written file. A query of the others need not read
   * `_zeros`. If it is absent, only ZEROS_SET in `slots` tells.
   */
  readonly zeros?: number;
  /** The log indexes of its oldest and newest row. */
  readonly seqMin: number;
  readonly seqMax: number;
}

export interface Section {
  readonly file: PartFile;
  readonly namespaceId: number;
  readonly timeMin: number;
  readonly timeMax: number;
  /** The least and greatest `index1`, in the order of their bytes. */
  readonly indexMin: string;
  readonly indexMax: string;
  /** In order of day. */
  readonly slices: readonly Slice[];
}

export interface Part {
  readonly file: PartFile;
  /** The live sections, in order of namespace. Rows of any other namespace in the file have moved on, and must not be read. */
  readonly sections: readonly Section[];
}

export function rowsIn(section: Section): number {
  return section.slices.reduce((sum, slice) => sum + slice.rows, 0);
}

export function rawBytesIn(section: Section): number {
  return section.slices.reduce((sum, slice) => sum + slice.rawBytes, 0);
}

/** The section's share of its file's size on disk. */
export function bytesIn(section: Section): number {
  const { file } = section;
  return file.isShared ? Math.round((file.bytes * rawBytesIn(section)) / file.rawBytes) : file.bytes;
}

/** A part as JSON, in the log and in the checkpoint. */
export interface PartRecord extends PartFile {
  readonly sections: readonly Omit<Section, 'file'>[];
}

export function recordOfPart(part: Part): PartRecord {
  return { ...part.file, sections: part.sections.map(({ file: _, ...section }) => section) };
}

/** Each field is named, since objects made by a spread take twice the time and memory. */
export function partOfRecord({
  key,
  bytes,
  crc32,
  footer,
  rawBytes,
  isShared,
  writtenAt,
  layer,
  sections,
}: PartRecord): Part {
  const plain: PartFile =
    footer === undefined
      ? { key, bytes, crc32, rawBytes, isShared, writtenAt }
      : { key, bytes, crc32, footer, rawBytes, isShared, writtenAt };
  const file = layer === undefined ? plain : { layer, ...plain };
  return {
    file,
    sections: sections.map(({ namespaceId, timeMin, timeMax, indexMin, indexMax, slices }) => ({
      file,
      namespaceId,
      timeMin,
      timeMax,
      indexMin,
      indexMax,
      slices,
    })),
  };
}
