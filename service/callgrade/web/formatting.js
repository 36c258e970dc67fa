// Text formats of numbers and times.

/**
 * @param {number} fraction 0 to 1.
 * @returns {string} A whole percentage, such as "25%".
 */
export function formatPercent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

/**
 * @param {string | number} timestamp ISO 8601 text, or milliseconds since the Unix epoch.
 * @returns {string} The UTC date, such as "2027-01-05".
 */
export function formatDate(timestamp) {
  const [date] = new Date(timestamp).toISOString().split("T");
  return date;
}

/**
 * @param {string | number} timestamp ISO 8601 text, or milliseconds since the Unix epoch.
 * @returns {string} The UTC time to the minute, such as "2027-01-05 10:00 UTC".
 */
export function formatDateTime(timestamp) {
  const [date, time] = new Date(timestamp).toISOString().split("T");
  return `${date} ${time.slice(0, "HH:MM".length)} UTC`;
}

/**
 * @param {number} durationSeconds
 * @returns {string} Minutes and rounded seconds, such as "1:05".
 */
export function formatDuration(durationSeconds) {
  const totalSeconds = Math.round(durationSeconds);
  const minutes = Math.floor(totalSeconds / 60);
  const seconds = String(totalSeconds % 60).padStart(2, "0");
  return `${minutes}:${seconds}`;
}

/**
 * @param {{start_s: number, end_s: number}} interval
 * @returns {string} Such as "0:04–0:06", rounded outwards so that a short interval is not empty.
 */
export function formatTimeRange({ start_s: startSeconds, end_s: endSeconds }) {
  return `${formatDuration(Math.floor(startSeconds))}–${formatDuration(Math.ceil(endSeconds))}`;
}
