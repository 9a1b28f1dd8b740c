// model-file.md, "The container": a ZIP archive of NumPy arrays, with a checksum.
import { inflateRawSync } from "node:zlib";

import { range } from "./numbers.mjs";

// Node has zlib.crc32 only from 20.15.
function crc32(bytes) {
  let remainder = ~0;
  for (const byte of bytes) {
    remainder ^= byte;
    for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? 0xedb88320 : 0);
  }
  return ~remainder >>> 0;
}

// MODEL-CHECKSUM.
const checksumHolds = (file) =>
  file.subarray(-8).toString("latin1") === crc32(file.subarray(0, -8)).toString(16).padStart(8, "0");

// Yields each member's name and bytes. Sizes come from the central directory, since a member's own header may lack them.
function* zipMembers(file) {
  const endRecord = file.length - 8 - 22; // Only the checksum follows it.
  if (file.readUInt32LE(endRecord) !== 0x06054b50) throw new Error("Not a ZIP archive.");
  let entry = file.readUInt32LE(endRecord + 16);
  for (let left = file.readUInt16LE(endRecord + 10); left > 0; left--) {
    const [method, nameLength, extraLength, commentLength] = [10, 28, 30, 32].map((at) =>
      file.readUInt16LE(entry + at),
    );
    const [size, header] = [20, 42].map((at) => file.readUInt32LE(entry + at));
    const start = header + 30 + file.readUInt16LE(header + 26) + file.readUInt16LE(header + 28);
    const bytes = file.subarray(start, start + size);
    yield [file.toString("utf8", entry + 46, entry + 46 + nameLength), method === 0 ? bytes : inflateRawSync(bytes)];
    entry += 46 + nameLength + extraLength + commentLength;
  }
}

// Node 20 has no half-precision type.
function halfToDouble(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15));
}

const READERS = {
  b1: (bytes, at) => bytes.readUInt8(at),
  u1: (bytes, at) => bytes.readUInt8(at),
  u2: (bytes, at) => bytes.readUInt16LE(at),
  u4: (bytes, at) => bytes.readUInt32LE(at),
  u8: (bytes, at) => Number(bytes.readBigUInt64LE(at)),
  i1: (bytes, at) => bytes.readInt8(at),
  i2: (bytes, at) => bytes.readInt16LE(at),
  i4: (bytes, at) => bytes.readInt32LE(at),
  i8: (bytes, at) => Number(bytes.readBigInt64LE(at)),
  f2: (bytes, at) => halfToDouble(bytes.readUInt16LE(at)),
  f4: (bytes, at) => bytes.readFloatLE(at),
  f8: (bytes, at) => bytes.readDoubleLE(at),
};

// MODEL-CONTAINER.
function readArray(bytes) {
  const start = 10 + bytes.readUInt16LE(8);
  const description = /'descr': '[<|](\w\d)', 'fortran_order': False, 'shape': \((.*?)\)/.exec(
    bytes.toString("latin1", 10, start),
  );
  if (bytes.toString("latin1", 0, 8) !== "\x93NUMPY\x01\x00" || !description)
    throw new Error("Not an array of format 1.0.");
  const type = description[1];
  const shape = (description[2].match(/\d+/g) ?? []).map(Number);
  const count = shape.reduce((a, b) => a * b, 1);
  return { type, shape, values: range(count).map((index) => READERS[type](bytes, start + index * Number(type[1]))) };
}

// MODEL-HEADER. Throws if the file is to be refused.
export function readContainer(file) {
  if (!checksumHolds(file)) throw new Error("The checksum is wrong.");
  const members = [...zipMembers(file)].map(([name, bytes]) => [name.replace(/\.npy$/, ""), readArray(bytes)]);
  const { header: headerBytes, ...arrays } = Object.fromEntries(members);
  const { format, format_version, ...header } = JSON.parse(Buffer.from(headerBytes.values).toString("utf8"));
  if (format !== "spinefit model" || format_version !== 1) throw new Error("The format is unknown.");
  return { header, arrays };
}
