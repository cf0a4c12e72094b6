// Positions message labels so that they do not cover other elements of the diagram.

const STRIDE = 8;
/** The maximum distance of a label from the end of its route, and its maximum vertical offset from the route. */
const [MAX_DISTANCE_FROM_END, MAX_OFFSET] = [400, 160];

/** @param {DOMRect} a @param {DOMRect} b */
const overlaps = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

export class LabelPlacer {
  /**
   * @param {SVGGElement} layer The element whose coordinate system is used.
   * @param {Iterable<Element>} obstacles
   */
  constructor(layer, obstacles) {
    const { a: scale, e: left, f: top } = layer.getScreenCTM() ?? new DOMMatrix();
    this.occupied = [...obstacles].map((obstacle) => {
      const { x, y, width, height } = obstacle.getBoundingClientRect();
      return new DOMRect((x - left) / scale, (y - top) / scale, width / scale, height / scale);
    });
  }

  /**
   * Reserves a rectangle near the end of `route`: on the route if that is free, and otherwise beside it.
   * @param {SVGPathElement} route
   * @param {number} width
   * @param {number} height
   */
  place(route, width, height) {
    const length = route.getTotalLength();
    const candidates = [];
    const last = Math.max(length / 2, length - 18);
    for (let distance = last; distance >= Math.max(length - MAX_DISTANCE_FROM_END, Math.min(last, 10)); distance -= STRIDE) {
      candidates.push({ distance, point: route.getPointAtLength(distance) });
    }
    for (let offset = 0; offset <= MAX_OFFSET; offset += offset ? STRIDE : height) {
      for (const { distance, point } of candidates) {
        for (const [dx, dy] of [[0, -offset], [0, offset], [width / 2, -offset], [width / 2, offset], [-width / 2, -offset], [-width / 2, offset]]) {
          const bounds = new DOMRect(point.x + dx - width / 2, point.y + dy - height / 2, width, height);
          if (this.occupied.some((other) => overlaps(other, bounds))) continue;
          this.occupied.push(bounds);
          return { distance, dx, dy };
        }
      }
    }
    return { distance: last, dx: 0, dy: 0 };
  }
}
