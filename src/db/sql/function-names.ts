/**
 * The allow-list. Nothing in the engine confines a query, so a function is listed only if its result depends
 * on its arguments alone: it reads no file, setting, table or address. The clock is fixed for each query. The one exception is chance:
 * see RANDOM_FUNCTIONS.
 */

function names(text: string): string[] {
  return text.trim().split(/\s+/);
}

const ARITHMETIC = names(`
  abs avg2 divide divideDecimal divideOrNull gcd ifNotFinite intDiv intDivOrNull intDivOrZero isFinite
  isInfinite isNaN lcm max2 midpoint min2 minus modulo moduloOrNull moduloOrZero multiply multiplyDecimal
  negate plus positiveModulo positiveModuloOrNull sqr mod pmod acos acosh asin asinh atan atan2 atanh cbrt
  cos cosh degrees e erf erfc exp exp10 exp2 factorial hypot intExp10 intExp2 lgamma log log10 log1p log2 pi
  pow proportionsZTest radians sigmoid sign sin sinh sqrt tan tanh tgamma widthBucket ln power width_bucket
  ceil floor round roundAge roundBankers roundDown roundDuration roundToExp2 trunc ceiling truncate bitAnd
  bitCount bitHammingDistance bitNot bitOr bitRotateLeft bitRotateRight bitShiftLeft bitShiftRight bitSlice
  bitTest bitTestAll bitTestAny bitXor
`);

const LOGIC = names(`
  and or not xor equals notEquals less greater lessOrEquals greaterOrEquals in notIn isDistinctFrom
  isNotDistinctFrom caseWithExpression transform clamp greatest if least multiIf assumeNotNull coalesce
  firstNonDefault ifNull isNotNull isNull isNullable isZeroOrNull nullIf toNullable
`);

export const TIME: readonly string[] = names(`
  UTCTimestamp YYYYMMDDToDate YYYYMMDDToDate32 YYYYMMDDhhmmssToDateTime YYYYMMDDhhmmssToDateTime64 addDate
  addDays addHours addInterval addMicroseconds addMilliseconds addMinutes addMonths addNanoseconds
  addQuarters addSeconds addTupleOfIntervals addWeeks addYears age changeDay changeHour changeMinute
  changeMonth changeSecond changeYear dateDiff dateName dateTrunc formatDateTime formatDateTimeInJodaSyntax
  fromDaysSinceYearZero fromDaysSinceYearZero32 fromModifiedJulianDay fromModifiedJulianDayOrNull
  fromUTCTimestamp fromUnixTimestamp fromUnixTimestampInJodaSyntax makeDate makeDate32 makeDateTime
  makeDateTime64 monthName now now64 subDate subtractDays subtractHours subtractInterval
  subtractMicroseconds subtractMilliseconds subtractMinutes subtractMonths subtractNanoseconds
  subtractQuarters subtractSeconds subtractTupleOfIntervals subtractWeeks subtractYears timeDiff timeSlot
  timeSlots timestamp timezone timezoneOf timezoneOffset toDayOfMonth toDayOfWeek toDayOfYear toDaysInMonth
  toDaysSinceYearZero toHour toISOWeek toISOYear toLastDayOfMonth toLastDayOfWeek toMicrosecond
  toMillisecond toMinute toModifiedJulianDay toModifiedJulianDayOrNull toMonday toMonth toMonthNumSinceEpoch
  toNanosecond toQuarter toRelativeDayNum toRelativeHourNum toRelativeMinuteNum toRelativeMonthNum
  toRelativeQuarterNum toRelativeSecondNum toRelativeWeekNum toRelativeYearNum toSecond toStartOfDay
  toStartOfFifteenMinutes toStartOfFiveMinutes toStartOfHour toStartOfISOYear toStartOfInterval
  toStartOfMicrosecond toStartOfMillisecond toStartOfMinute toStartOfMonth toStartOfNanosecond
  toStartOfQuarter toStartOfSecond toStartOfTenMinutes toStartOfWeek toStartOfYear toTimezone toUTCTimestamp
  toUnixTimestamp toWeek toYYYYMM toYYYYMMDD toYYYYMMDDhhmmss toYear toYearNumSinceEpoch toYearWeek today
  yesterday toTimeZone timeZone timeZoneOf timeZoneOffset toStartOfFiveMinute DATE_TRUNC DATE_FORMAT
  FROM_UNIXTIME YEAR QUARTER MONTH DAY HOUR MINUTE SECOND DAYOFWEEK DAYOFMONTH DAYOFYEAR week yearweek
  LAST_DAY current_date current_timestamp UTC_timestamp
`);

const STRINGS = names(`
  CRC32 CRC32IEEE CRC64 appendTrailingCharIfAbsent ascii base32Decode base32Encode base58Decode base58Encode
  base64Decode base64Encode base64URLDecode base64URLEncode basename byteHammingDistance caseFoldUTF8
  compareSubstrings concat concatWithSeparator damerauLevenshteinDistance decodeHTMLComponent
  decodeXMLComponent editDistance editDistanceUTF8 encodeXMLComponent endsWith endsWithCaseInsensitive
  endsWithCaseInsensitiveUTF8 endsWithUTF8 extractTextFromHTML firstLine initcap initcapUTF8 isValidASCII
  isValidUTF8 jaroSimilarity jaroWinklerSimilarity left leftPad leftPadUTF8 leftUTF8 lengthUTF8 lower
  lowerUTF8 naturalSortKey normalizeUTF8NFC normalizeUTF8NFD normalizeUTF8NFKC normalizeUTF8NFKCCasefold
  normalizeUTF8NFKD regexpExtract regexpPosition removeDiacriticsUTF8 repeat reverseUTF8 right rightPad
  rightPadUTF8 rightUTF8 soundex space startsWith startsWithCaseInsensitive startsWithCaseInsensitiveUTF8
  startsWithUTF8 stringBytesEntropy stringBytesUniq stringJaccardIndex stringJaccardIndexUTF8 substring
  substringIndex substringIndexUTF8 substringUTF8 toValidUTF8 trimBoth trimLeft trimRight tryBase32Decode
  tryBase58Decode tryBase64Decode tryBase64URLDecode upper upperUTF8 concat_ws CHAR_LENGTH CHARACTER_LENGTH
  OCTET_LENGTH lcase ucase lpad rpad mid substr SUBSTRING_INDEX levenshteinDistance instr replace
  REGEXP_REPLACE REGEXP_EXTRACT countMatches countMatchesCaseInsensitive countSubstrings
  countSubstringsCaseInsensitive countSubstringsCaseInsensitiveUTF8 extract extractAll
  extractAllGroupsHorizontal extractGroups hasSubsequence hasSubsequenceCaseInsensitive
  hasSubsequenceCaseInsensitiveUTF8 hasSubsequenceUTF8 hasToken hasTokenCaseInsensitive
  hasTokenCaseInsensitiveOrNull hasTokenOrNull ilike like locate match multiMatchAllIndices multiMatchAny
  multiMatchAnyIndex multiSearchAllPositions multiSearchAllPositionsCaseInsensitive
  multiSearchAllPositionsCaseInsensitiveUTF8 multiSearchAllPositionsUTF8 multiSearchAny
  multiSearchAnyCaseInsensitive multiSearchAnyCaseInsensitiveUTF8 multiSearchAnyUTF8 multiSearchFirstIndex
  multiSearchFirstIndexCaseInsensitive multiSearchFirstIndexCaseInsensitiveUTF8 multiSearchFirstIndexUTF8
  multiSearchFirstPosition multiSearchFirstPositionCaseInsensitive
  multiSearchFirstPositionCaseInsensitiveUTF8 multiSearchFirstPositionUTF8 ngramDistance
  ngramDistanceCaseInsensitive ngramDistanceCaseInsensitiveUTF8 ngramDistanceUTF8 ngramSearch
  ngramSearchCaseInsensitive ngramSearchCaseInsensitiveUTF8 ngramSearchUTF8 notILike notLike position
  positionCaseInsensitive positionCaseInsensitiveUTF8 positionUTF8 format overlay overlayUTF8
  regexpQuoteMeta replaceAll replaceOne replaceRegexpAll replaceRegexpOne translate translateUTF8
  alphaTokens arrayStringConcat extractAllGroupsVertical ngrams reverseBySeparator splitByChar
  splitByNonAlpha splitByRegexp splitByString splitByWhitespace tokens extractAllGroups splitByAlpha bin
  unbin hex unhex char bitPositionsToArray bitmaskToArray bitmaskToList bar formatReadableDecimalSize
  formatReadableQuantity formatReadableSize formatReadableTimeDelta parseReadableSize
  parseReadableSizeOrNull parseReadableSizeOrZero parseTimeDelta TO_BASE64 FROM_BASE64 array_to_string
`);

const JSON_TEXT = names(`
  JSONArrayLength JSONExtract JSONExtractArrayRaw JSONExtractArrayRawCaseInsensitive JSONExtractBool
  JSONExtractBoolCaseInsensitive JSONExtractCaseInsensitive JSONExtractFloat JSONExtractFloatCaseInsensitive
  JSONExtractInt JSONExtractIntCaseInsensitive JSONExtractKeys JSONExtractKeysAndValues
  JSONExtractKeysAndValuesCaseInsensitive JSONExtractKeysAndValuesRaw
  JSONExtractKeysAndValuesRawCaseInsensitive JSONExtractKeysCaseInsensitive JSONExtractRaw
  JSONExtractRawCaseInsensitive JSONExtractString JSONExtractStringCaseInsensitive JSONExtractUInt
  JSONExtractUIntCaseInsensitive JSONHas JSONKey JSONLength JSONMergePatch JSONType JSON_EXISTS JSON_QUERY
  JSON_VALUE isValidJSON simpleJSONExtractBool simpleJSONExtractFloat simpleJSONExtractInt
  simpleJSONExtractRaw simpleJSONExtractString simpleJSONExtractUInt simpleJSONHas toJSONString
  visitParamExtractBool visitParamExtractFloat visitParamExtractInt visitParamExtractRaw
  visitParamExtractString visitParamExtractUInt visitParamHas
`);

const NETWORK = names(`
  URLHierarchy URLPathHierarchy cutFragment cutQueryString cutQueryStringAndFragment
  cutToFirstSignificantSubdomain cutToFirstSignificantSubdomainRFC cutToFirstSignificantSubdomainWithWWW
  cutToFirstSignificantSubdomainWithWWWRFC cutURLParameter cutWWW decodeURLComponent decodeURLFormComponent
  domain domainRFC domainWithoutWWW domainWithoutWWWRFC encodeURLComponent encodeURLFormComponent
  extractURLParameter extractURLParameterNames extractURLParameters firstSignificantSubdomain
  firstSignificantSubdomainRFC fragment netloc path pathFull port portRFC protocol queryString
  queryStringAndFragment topLevelDomain topLevelDomainRFC IPv4CIDRToRange IPv4NumToString
  IPv4NumToStringClassC IPv4StringToNum IPv4StringToNumOrDefault IPv4StringToNumOrNull IPv4ToIPv6
  IPv6CIDRToRange IPv6NumToString IPv6StringToNum IPv6StringToNumOrDefault IPv6StringToNumOrNull cutIPv6
  isIPAddressInRange isIPv4String isIPv6String toIPv4 toIPv4OrDefault toIPv4OrNull toIPv4OrZero toIPv6
  toIPv6OrDefault toIPv6OrNull toIPv6OrZero MACNumToString MACStringToNum MACStringToOUI greatCircleDistance
  geoDistance geohashEncode geohashDecode pointInEllipses
`);

const COLLECTIONS = names(`
  array arrayConcat arrayDistinct arrayDotProduct arrayElement arrayElementOrNull arrayEnumerate
  arrayEnumerateDense arrayEnumerateUniq arrayExcept arrayFlatten arrayIntersect arrayJaccardIndex arrayJoin
  arrayPopBack arrayPopFront arrayPushBack arrayPushFront arrayReduce arrayRemove arrayResize arrayReverse
  arrayRotateLeft arrayRotateRight arrayShiftLeft arrayShiftRight arrayShingles arraySlice
  arraySymmetricDifference arrayTranspose arrayUnion arrayUniq arrayWithConstant arrayZip arrayZipUnaligned
  countEqual empty emptyArrayDate emptyArrayDateTime emptyArrayFloat32 emptyArrayFloat64 emptyArrayInt16
  emptyArrayInt32 emptyArrayInt64 emptyArrayInt8 emptyArrayString emptyArrayToSingle emptyArrayUInt16
  emptyArrayUInt32 emptyArrayUInt64 emptyArrayUInt8 has hasAll hasAny hasSubstr indexOf length notEmpty
  range reverse flatten dotProduct tuple tupleConcat tupleDivide tupleDivideByNumber tupleElement
  tupleHammingDistance tupleIntDiv tupleIntDivByNumber tupleIntDivOrZero tupleIntDivOrZeroByNumber
  tupleMinus tupleModulo tupleModuloByNumber tupleMultiply tupleMultiplyByNumber tupleNames tupleNegate
  tuplePlus tuplePositiveModuloByNumber tupleToNameValuePairs extractKeyValuePairs
  extractKeyValuePairsWithEscaping map mapAdd mapConcat mapContainsKey mapContainsKeyLike mapContainsValue
  mapContainsValueLike mapExtractKeyLike mapExtractValueLike mapFromArrays mapKeys mapPopulateSeries
  mapSubtract mapUpdate mapValues mapContains L1Distance L1Norm L2Distance L2Norm cosineDistance
`);

export const CONVERSIONS: readonly string[] = names(`
  CAST DATE accurateCast accurateCastOrDefault accurateCastOrNull fromUnixTimestamp64Micro
  fromUnixTimestamp64Milli fromUnixTimestamp64Nano fromUnixTimestamp64Second parseDateTime
  parseDateTime32BestEffort parseDateTime32BestEffortOrNull parseDateTime32BestEffortOrZero parseDateTime64
  parseDateTime64BestEffort parseDateTime64BestEffortOrNull parseDateTime64BestEffortOrZero
  parseDateTime64BestEffortUS parseDateTime64BestEffortUSOrNull parseDateTime64BestEffortUSOrZero
  parseDateTime64InJodaSyntax parseDateTime64InJodaSyntaxOrNull parseDateTime64InJodaSyntaxOrZero
  parseDateTime64OrNull parseDateTime64OrZero parseDateTimeBestEffort parseDateTimeBestEffortOrNull
  parseDateTimeBestEffortOrZero parseDateTimeBestEffortUS parseDateTimeBestEffortUSOrNull
  parseDateTimeBestEffortUSOrZero parseDateTimeInJodaSyntax parseDateTimeInJodaSyntaxOrNull
  parseDateTimeInJodaSyntaxOrZero parseDateTimeOrNull parseDateTimeOrZero reinterpretAsDate
  reinterpretAsDateTime reinterpretAsFixedString reinterpretAsFloat32 reinterpretAsFloat64
  reinterpretAsInt128 reinterpretAsInt16 reinterpretAsInt256 reinterpretAsInt32 reinterpretAsInt64
  reinterpretAsInt8 reinterpretAsString reinterpretAsUInt128 reinterpretAsUInt16 reinterpretAsUInt256
  reinterpretAsUInt32 reinterpretAsUInt64 reinterpretAsUInt8 reinterpretAsUUID toBool toDate toDate32
  toDate32OrDefault toDate32OrNull toDate32OrZero toDateOrDefault toDateOrNull toDateOrZero toDateTime
  toDateTime32 toDateTime64 toDateTime64OrDefault toDateTime64OrNull toDateTime64OrZero toDateTimeOrDefault
  toDateTimeOrNull toDateTimeOrZero toDecimal128 toDecimal128OrDefault toDecimal128OrNull toDecimal128OrZero
  toDecimal256 toDecimal256OrDefault toDecimal256OrNull toDecimal256OrZero toDecimal32 toDecimal32OrDefault
  toDecimal32OrNull toDecimal32OrZero toDecimal64 toDecimal64OrDefault toDecimal64OrNull toDecimal64OrZero
  toDecimalString toFixedString toFloat32 toFloat32OrDefault toFloat32OrNull toFloat32OrZero toFloat64
  toFloat64OrDefault toFloat64OrNull toFloat64OrZero toInt128 toInt128OrDefault toInt128OrNull
  toInt128OrZero toInt16 toInt16OrDefault toInt16OrNull toInt16OrZero toInt256 toInt256OrDefault
  toInt256OrNull toInt256OrZero toInt32 toInt32OrDefault toInt32OrNull toInt32OrZero toInt64
  toInt64OrDefault toInt64OrNull toInt64OrZero toInt8 toInt8OrDefault toInt8OrNull toInt8OrZero toInterval
  toIntervalDay toIntervalHour toIntervalMicrosecond toIntervalMillisecond toIntervalMinute toIntervalMonth
  toIntervalNanosecond toIntervalQuarter toIntervalSecond toIntervalWeek toIntervalYear toString
  toStringCutToZero toUInt128 toUInt128OrDefault toUInt128OrNull toUInt128OrZero toUInt16 toUInt16OrDefault
  toUInt16OrNull toUInt16OrZero toUInt256 toUInt256OrDefault toUInt256OrNull toUInt256OrZero toUInt32
  toUInt32OrDefault toUInt32OrNull toUInt32OrZero toUInt64 toUInt64OrDefault toUInt64OrNull toUInt64OrZero
  toUInt8 toUInt8OrDefault toUInt8OrNull toUInt8OrZero toUUID toUUIDOrZero toUnixTimestamp64Micro
  toUnixTimestamp64Milli toUnixTimestamp64Nano toUnixTimestamp64Second toTypeName toUUIDOrNull
  toUUIDOrDefault UUIDNumToString UUIDStringToNum UUIDv7ToDateTime materialize identity countDigits
  finalizeAggregation toLowCardinality
`);

const HASHES = names(`
  MD5 SHA1 SHA224 SHA256 SHA384 SHA512 halfMD5 URLHash cityHash64 farmFingerprint64 farmHash64 intHash32
  intHash64 javaHash jumpConsistentHash metroHash64 murmurHash2_32 murmurHash2_64 murmurHash3_32
  murmurHash3_64 murmurHash3_128 sipHash64 sipHash128 xxHash32 xxHash64 xxh3
`);

const BITMAPS = names(`
  bitmapAnd bitmapAndCardinality bitmapAndnot bitmapAndnotCardinality bitmapBuild bitmapCardinality
  bitmapContains bitmapHasAll bitmapHasAny bitmapMax bitmapMin bitmapOr bitmapOrCardinality bitmapSubsetInRange
  bitmapSubsetLimit bitmapToArray bitmapTransform bitmapXor bitmapXorCardinality subBitmap
`);

const RANDOM_SCALARS = names(`
  rand rand32 rand64 randCanonical randUniform randNormal randLogNormal randExponential randBernoulli
  arrayShuffle arrayPartialShuffle arrayRandomSample generateUUIDv4
`);

/** The planner takes none of these for a constant, and no result of theirs is kept. */
export const RANDOM_FUNCTIONS: readonly string[] = [...RANDOM_SCALARS, 'groupArraySample'];

/** Clients ask these. They never reach the engine: see `findFixedValue`. */
const SERVER = names(
  'version revision displayName hostName currentDatabase current_database currentUser current_user',
);

/** These take a lambda as their first argument. */
export const HIGHER_ORDER_FUNCTIONS: readonly string[] = names(`
  arrayAll arrayAvg arrayBottomK arrayCompact arrayCount arrayCumSum arrayCumSumNonNegative arrayDifference
  arrayExists arrayFill arrayFilter arrayFirst arrayFirstIndex arrayFirstOrNull arrayFold arrayLast
  arrayLastIndex arrayLastOrNull arrayMap arrayMax arrayMin arrayPartialReverseSort arrayPartialSort
  arrayProduct arrayReverseFill arrayReverseSort arrayReverseSplit arraySort arraySplit arraySum arrayTopK
  mapAll mapApply mapExists mapFilter mapPartialReverseSort mapPartialSort mapReverseSort mapSort
`);

export const SCALAR_FUNCTIONS: readonly string[] = [
  ARITHMETIC,
  LOGIC,
  TIME,
  STRINGS,
  JSON_TEXT,
  NETWORK,
  COLLECTIONS,
  CONVERSIONS,
  HASHES,
  BITMAPS,
  RANDOM_SCALARS,
  SERVER,
  HIGHER_ORDER_FUNCTIONS,
].flat();

export const AGGREGATE_FUNCTIONS: readonly string[] = names(`
  analysisOfVariance any anyHeavy anyLast approx_top_k approx_top_sum argAndMax argAndMin argMax argMin avg
  avgWeighted boundingRatio contingency corr corrStable count covarPop covarPopStable covarSamp
  covarSampStable cramersV cramersVBiasCorrected deltaSum deltaSumTimestamp entropy exponentialMovingAverage
  groupArray groupArrayIntersect groupArrayLast groupArrayMovingAvg groupArrayMovingSum groupArraySorted
  groupBitAnd groupBitOr groupBitXor groupConcat groupUniqArray histogram intervalLengthSum
  kolmogorovSmirnovTest kurtPop kurtSamp largestTriangleThreeBuckets mannWhitneyUTest max maxIntersections
  maxIntersectionsPosition meanZTest min quantile quantileBFloat16 quantileBFloat16Weighted quantileDD
  quantileDeterministic quantileExact quantileExactExclusive quantileExactHigh quantileExactInclusive
  quantileExactLow quantileExactWeighted quantileExactWeightedInterpolated quantileGK
  quantileInterpolatedWeighted quantileTDigest quantileTDigestWeighted quantileTiming quantileTimingWeighted
  quantiles quantilesBFloat16 quantilesBFloat16Weighted quantilesDD quantilesDeterministic quantilesExact
  quantilesExactExclusive quantilesExactHigh quantilesExactInclusive quantilesExactLow
  quantilesExactWeighted quantilesExactWeightedInterpolated quantilesGK quantilesInterpolatedWeighted
  quantilesTDigest quantilesTDigestWeighted quantilesTiming quantilesTimingWeighted rankCorr retention
  sequenceCount sequenceMatch sequenceMatchEvents simpleLinearRegression singleValueOrNull skewPop skewSamp
  sparkbar stddevPop stddevPopStable stddevSamp stddevSampStable studentTTest studentTTestOneSample sum
  sumCount sumKahan sumMapFiltered sumMapFilteredWithOverflow sumMapWithOverflow sumWithOverflow theilsU
  topK topKWeighted uniq uniqCombined uniqCombined64 uniqExact uniqHLL12 uniqUpTo varPop varPopStable
  varSamp varSampStable welchTTest windowFunnel first_value last_value any_value array_agg group_concat
  median medianExact medianExactWeighted medianTDigest medianTiming STDDEV_POP STDDEV_SAMP VAR_POP VAR_SAMP
  COVAR_POP COVAR_SAMP BIT_AND BIT_OR BIT_XOR max_by min_by STD STDDEV string_agg approx_top_count
  groupArraySample groupBitmap groupBitmapAnd groupBitmapOr groupBitmapXor
`);

export const WINDOW_FUNCTIONS: readonly string[] = names(`
  row_number rank dense_rank denseRank percent_rank percentRank cume_dist ntile nth_value lag lead
  lagInFrame leadInFrame nonNegativeDerivative exponentialTimeDecayedAvg exponentialTimeDecayedCount
  exponentialTimeDecayedMax exponentialTimeDecayedSum
`);

/** Endings that make one aggregate of another, as in `sumIf`. */
export const COMBINATORS: readonly string[] = names(`
  If Distinct Array Map ForEach OrNull OrDefault Resample ArgMin ArgMax State Merge
`);
