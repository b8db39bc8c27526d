import { SLOT_COUNT } from './columns.js';
import { EVENT_ID_BIT } from './slot-set.js';

/** Where these texts of a row are, by their bits in a SlotSet. */
export const INDEX_POSITION = 20;
export const EVENT_ID_POSITION = 21;

/** A checked event whose texts are still in the bytes of a request, so that no string is made for them. */
export class RawRow {
  readonly source: Buffer;
  readonly view: DataView;
  timestamp = 0;
  sampleInterval = 1;
  /** A bit for each text that is not empty, and each double that is not zero. Only those have a place below. */
  textBits = 0;
  doubleBits = 0;
  textBytes = 0;
  readonly textStarts: Int32Array = new Int32Array(SLOT_COUNT + 2);
  readonly textLengths: Int32Array = new Int32Array(SLOT_COUNT + 2);
  readonly doubles: Float64Array = new Float64Array(SLOT_COUNT);

  constructor(source: Buffer, view: DataView) {
    this.view = view;
    this.source = source;
  }

  get eventId(): Uint8Array | undefined {
    if ((this.textBits & EVENT_ID_BIT) === 0) return undefined;
    const start = this.textStarts[EVENT_ID_POSITION] as number;
    return this.source.subarray(start, start + (this.textLengths[EVENT_ID_POSITION] as number));
  }
}
