"""One spine, L2 to L4 and facing left, as each tool would save it."""

import io
import json

import numpy as np
import scipy.io

from spec_tests.files.samples import picture, save_png

WIDTH, HEIGHT = 128, 176
SCHEME, LEVELS = "four-corner:L2-L4", ("L2", "L3", "L4")
# In the scheme's order: upper front, upper back, lower front, lower back. No two bodies are alike.
BODIES = np.array(
    [
        [(42, 28), (85, 31), (40, 57), (83, 62)],
        [(38, 72), (84, 72), (39, 102), (84, 103)],
        [(40, 117), (86, 112), (45, 146), (89, 139)],
    ],
    float,
)
POINTS = BODIES.reshape(-1, 2)
ABOVE, BELOW = np.array([(44.0, 16), (86, 21)]), np.array([(50.0, 160), (92, 148)])  # spare endplates
ENGLISH = ("upper_front", "upper_back", "lower_front", "lower_back")


def shape(label, points, kind="point", group=None):
    return {
        "label": label,
        "points": (np.atleast_2d(points) + 0.5).tolist(),
        "group_id": group,
        "shape_type": kind,
    }


def labelme(shapes, **more):
    return json.dumps(
        {"shapes": list(shapes), "imagePath": "..\\old\\name.png", "imageWidth": WIDTH, "imageHeight": HEIGHT}
        | more
    )


def named_points(names, bodies=BODIES, levels=LEVELS):
    return [
        shape(name.format(level), point)
        for level, body in zip(levels, bodies, strict=True)
        for name, point in zip(names, body, strict=True)
    ]


def with_visibility(points):
    return [value for x, y in np.asarray(points).tolist() for value in ((x, y, 2) if x == x else (0, 0, 0))]


def coco(objects, categories, name="a.png", **more):
    """objects: (category's index, points). categories: (name, its keypoints' names)."""
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": name, "width": WIDTH, "height": HEIGHT}],
            "categories": [
                {"id": n, "name": own, "keypoints": names} for n, (own, names) in enumerate(categories)
            ],
            "annotations": [
                {"image_id": 7, "category_id": n, "keypoints": with_visibility(own)} | more
                for n, own in objects
            ],
        }
    )


def rows(values, delimiter=",", header=""):
    lines = (
        delimiter.join(cell if isinstance(cell, str) else f"{cell:.8g}" for cell in row) for row in values
    )
    return header + "".join(f"{line}\n" for line in lines)


def yolo_pose(visibility):
    fractions = (BODIES + 0.5) / (WIDTH, HEIGHT)
    lines = (
        [
            0,
            *(own.min(0) + own.max(0)) / 2,
            *np.ptp(own, axis=0),
            *(with_visibility(own) if visibility else own.ravel()),
        ]
        for own in fractions[[1, 2, 0]]
    )
    return rows(lines, " ")


def freehand(body, start=3):
    """A polygon along the body's sides, with more vertices than corners."""
    ring = body[[0, 2, 3, 1]]
    return np.roll(
        np.concatenate(
            [np.linspace(a, b, 3, endpoint=False) for a, b in zip(ring, np.roll(ring, -1, 0), strict=True)]
        ),
        start,
        0,
    )


def mat(compressed=False, **variables):
    file = io.BytesIO()
    scipy.io.savemat(file, variables, do_compression=compressed)
    return file.getvalue()


def xml_points(points):
    return ";".join(f"{x + 0.5},{y + 0.5}" for x, y in np.atleast_2d(points))


def percentages(points):
    return (100 * (points + 0.5) / (WIDTH, HEIGHT)).tolist()


def slicer_files(lps):
    """Each of Slicer's formats, for (12, 3) points in mm."""
    labels, ras = [f"{LEVELS[n // 4]}-{n % 4 + 1}" for n in range(12)], lps * (-1, -1, 1)
    controls = [{"label": label, "position": own} for label, own in zip(labels, lps.tolist(), strict=True)]
    unplaced = {"label": "F-13", "position": "", "positionStatus": "undefined"}
    markups = [{"type": "Fiducial", "controlPoints": [*controls, unplaced]}, {"type": "ROI"}]
    comments = "# Markups fiducial file version = 5.6\n# CoordinateSystem = {}\n# columns = id,x,y,z,label\n"
    return [
        ("a.mrk.json", json.dumps({"markups": markups})),
        ("a.csv", rows(([labels[n], *lps[n], 1] for n in range(12)), header="label,l,p,s,defined\n")),
        ("a.tsv", rows(([labels[n], *ras[n]] for n in range(12)), "\t", "label\tr\ta\ts\n")),
        (
            "a.fcsv",
            rows(([n, *ras[n], f"{labels[n]}\r", 2, 0] for n in range(12)), header=comments.format(0)),
        ),
        ("a.fcsv", rows(([n, *lps[n], labels[n], 2, 0] for n in range(12)), header=comments.format("LPS"))),
    ]


REGIONS = [
    {"x": x, "y": y, "width": 0.3, "keypointlabels": [LEVELS[n // 4]]}
    for n, (x, y) in enumerate(percentages(POINTS))
]
WHOLE_SPINE = [
    "L1BF",
    "L1BB",
    *(level + code for level in LEVELS for code in ("TF", "TB", "BF", "BB")),
    "L5TF",
    "L5TB",
]
WIDE = [f"{level}_{name}_{axis}" for level in LEVELS for name in ENGLISH for axis in "xy"]

FILES = {
    "labelme groups": (
        "a.json",
        labelme(shape(f"c{n}", p, group=g) for g in (2, 0, 1) for n, p in enumerate(BODIES[g][::-1], 1)),
    ),
    "labelme named corners": (
        "a.json",
        labelme(
            [
                *named_points(["{} top left", "{} top right", "{} bottom left", "{} bottom right"])[::-1],
                shape("L1 bottom left", ABOVE[0]),
                shape("L3 centroid", BODIES[1].mean(0)),
                shape("hip", (100, 170)),
                shape("region", [(1, 1), (120, 170)], "rectangle"),
            ]
        ),
    ),
    "labelme numbered by level": ("a.json", labelme(named_points(["{}_3", "{}_1", "{}-2", "{} 4"]))),
    "labelme in no order": (
        "a.json",
        labelme(shape("p", POINTS[n]) for n in (7, 2, 9, 0, 11, 4, 6, 1, 10, 3, 8, 5)),
    ),
    "labelme lines": ("a.json", labelme(shape("endplate", own, "line") for own in POINTS.reshape(-1, 2, 2))),
    "labelme polygons": (
        "a.json",
        labelme(
            [
                *(
                    shape(level.lower(), freehand(body), "polygon")
                    for level, body in zip(LEVELS, BODIES, strict=True)
                ),
                shape("L2-L3", [(40, 58), (83, 63), (84, 71), (38, 71)], "polygon"),
            ]
        ),
    ),
    "labelme unnamed polygons": (
        "a.json",
        labelme(shape("vertebra", body[[3, 2, 0, 1]], "polygon") for body in BODIES[::-1]),
    ),
    "coco corner order": (
        "all.json",
        coco(
            [(n, own[[0, 2, 1, 3]]) for n, own in enumerate(BODIES)],
            [(level, [ENGLISH[n] for n in (0, 2, 1, 3)]) for level in LEVELS],
        ),
    ),
    "coco whole spine": (
        "all.json",
        coco([(0, [*ABOVE, *POINTS, *BELOW * np.nan])], [("spine", WHOLE_SPINE)]),
    ),
    "coco unnamed spare points": ("all.json", coco([(0, [*ABOVE, *POINTS, *BELOW])], [("spine", [])])),
    "coco with centres": ("all.json", coco([(0, [own.mean(0), *own]) for own in BODIES], [("vertebra", [])])),
    "coco from cvat": (
        "all.json",
        coco(
            [(0, own + 0.5) for own in BODIES],
            [("v", list("1234"))],
            "task 3/frames/a.png",
            attributes={"occluded": False},
        ),
    ),
    "coco from label studio": (
        "all.json",
        coco([(0, POINTS)], [("L2-L4", [])], "/data/upload/3/0f3a91bc-a.png"),
    ),
    "coco polygons": (
        "all.json",
        json.dumps(
            json.loads(coco([], [(level, []) for level in LEVELS]))
            | {
                "annotations": [
                    {"image_id": 7, "category_id": n, "segmentation": [freehand(own).ravel().tolist()]}
                    for n, own in enumerate(BODIES)
                ]
            }
        ),
    ),
    "keypoint r-cnn": (
        "a.json",
        json.dumps({"keypoints": np.dstack([BODIES, np.ones((3, 4))]).tolist(), "labels": [1, 1, 1]}),
    ),
    "yolo pose": ("a.txt", yolo_pose(visibility=False)),
    "yolo pose with visibility": ("a.txt", yolo_pose(visibility=True)),
    "yolo polygons": (
        "a.txt",
        rows(([0, *((freehand(own) + 0.5) / (WIDTH, HEIGHT)).ravel()] for own in BODIES), " "),
    ),
    "imagej results": (
        "a.csv",
        rows(([n, "a.png:0001", 0, *p] for n, p in enumerate(POINTS, 1)), header=" ,Label,Area,X,Y\n"),
    ),
    "imagej coordinates": ("a.txt", rows(POINTS, "\t")),
    "a row a point": (
        "all.csv",
        rows(
            (
                ["a", level, name, y, x]
                for level, own in zip(LEVELS, BODIES, strict=True)
                for name, (x, y) in zip(ENGLISH, own, strict=True)
            ),
            header="File name,Vertebra,Corner,Y (px),X (px)\n",
        ),
    ),
    "numbered rows with decimal commas": (
        "a.csv",
        rows(([n, f"{x:.1f}".replace(".", ","), y] for n, (x, y) in enumerate(POINTS)), ";"),
    ),
    "a wall after a wall": ("a.txt", rows([*POINTS[::2], *POINTS[::-2]], " ")),
    "a row an endplate": ("a.csv", rows([*own, 0] for own in np.vstack([POINTS, BELOW]).reshape(-1, 4))),
    "a row an endplate, with a header": (
        "a.csv",
        rows(np.vstack([ABOVE, POINTS]).reshape(-1, 4), header="x1,y1,x2,y2\n"),
    ),
    "a row a vertebra": (
        "a.csv",
        rows([level, *own.ravel()] for level, own in zip(LEVELS, BODIES, strict=True)),
    ),
    "a row an image": ("all.csv", rows([["a.png", *POINTS.ravel()]])),
    "a row an image, with a header": (
        "all.csv",
        rows([["image", "age", *WIDE], ["a.png", 61, *POINTS.ravel()]]),
    ),
    "a row an image, in fractions": ("a.csv", rows([(POINTS / (WIDTH, HEIGHT)).T.ravel()])),
    "a row an axis": ("a.csv", rows(POINTS.T)),
    "mat": ("a.png.mat", mat(p2=(POINTS + 1).astype(np.uint16), angles=[1.0, 2, 3])),
    "mat on its side": ("a.mat", mat(points=POINTS.T + 1)),
    "mat by vertebra": ("a.mat", mat(compressed=True, reader="me", bodies=BODIES + 1, more={"a": 1j})),
    "tps": (
        "all.TPS",
        "LM=12\r\n"
        + rows([(x, HEIGHT - y) for x, y in POINTS], " ")
        + "CURVES=1\nPOINTS=1\n5 6\nIMAGE=C:\\scans\\a.png\nID=0\nSCALE=0.5\n",
    ),
    "dlib": (
        "all.xml",
        "<dataset><images><image file='a.png'><box>"
        + "".join(
            f"<part name='{n}' x='{POINTS[n, 0]}' y='{POINTS[n, 1]}'/>" for n in sorted(range(12), key=str)
        )
        + "</box></image></images></dataset>",
    ),
    "cvat": (
        "all.xml",
        f"<annotations><image name='a.png' width='{WIDTH}' height='{HEIGHT}'><box label='spine'/>"
        f"<points label='L2' points='{xml_points(BODIES[0])}'/>"
        f"<points label='v' points='{xml_points(BODIES[1])}'><attribute name='level'>L3</attribute></points>"
        "<skeleton label='L4'>"
        + "".join(
            f"<points label='{name}' outside='0' points='{xml_points(p)}'/>"
            for name, p in zip(ENGLISH, BODIES[2], strict=True)
        )
        + "</skeleton></image></annotations>",
    ),
    "cvat with attributes": (
        "all.xml",
        f"<annotations><image name='a.png' width='{WIDTH}.0' height='{HEIGHT}'>"
        + "".join(
            f"<polygon label='{level}' group_id='0' points='{xml_points(own[[0, 1, 3, 2]])}'><attribute "
            "name='fracture'>central</attribute><attribute name='below'>T3</attribute></polygon>"
            for level, own in zip(LEVELS, BODIES, strict=True)
        )
        + "</image></annotations>",
    ),
    "coco with odd types": (
        "all.json",
        json.dumps(
            {
                "shapes": [],
                "images": [{"id": "7", "file_name": "a.png", "width": str(WIDTH), "height": float(HEIGHT)}],
                "categories": None,
                "annotations": [
                    {
                        "image_id": 7.0,
                        "keypoints": [0] * 12,
                        "bbox": [1, 2, 3, 4],
                        "segmentation": list(map(str, freehand(own).ravel())),
                        "attributes": {"level": level, "type": "central"},
                    }
                    for level, own in zip(LEVELS, BODIES, strict=True)
                ],
            }
        ),
    ),
    "a class that is a grade": (
        "a.csv",
        rows(([LEVELS[n // 4], "central", *p] for n, p in enumerate(POINTS)), header="level,class,x,y\n"),
    ),
    "percentages by their titles": ("a.csv", rows(100 * POINTS / (WIDTH, HEIGHT), header="X (%),Y (%)\n")),
    "percentages by their cells": (
        "a.csv",
        rows(([f"{x:.5f}%", f"{y:.5f} %"] for x, y in 100 * POINTS / (WIDTH, HEIGHT)), header="x,y\n"),
    ),
    "percentages by label studio's columns": (
        "a.csv",
        rows(
            ([*p, WIDTH, HEIGHT] for p in 100 * POINTS / (WIDTH, HEIGHT)),
            header="x,y,original_width,original_height\n",
        ),
    ),
    "pixels beside other units": (
        "a.csv",
        rows(np.hstack([POINTS / 3, POINTS / 2, POINTS]), header="x_mm,y_mm,x (%),y (%),x,y\n"),
    ),
    "counted from 1": ("a.csv", rows(POINTS + 1, header="x (1-based),y (1-based)\n")),
    "label studio": (
        "project.json",
        json.dumps(
            [
                {
                    "data": {"image": "/data/local-files/?d=scans/a.png"},
                    "annotations": [
                        {"was_cancelled": True, "result": [{"value": REGIONS[0]}]},
                        {
                            "result": [
                                *({"id": f"r{n}", "value": own} for n, own in enumerate(REGIONS)),
                                {"id": "r0", "value": {"x": REGIONS[0]["x"], "choices": ["central"]}},
                                {"id": "box", "value": {"x": 1, "y": 2, "width": 9, "height": 9}},
                                {"type": "relation", "from_id": "r0", "to_id": "r1"},
                            ]
                        },
                    ],
                    "predictions": [{"result": [{"value": REGIONS[0]}]}],
                }
            ]
        ),
    ),
    "label studio's short polygons": (
        "project.json",
        json.dumps(
            [
                {
                    "img": "s3://bucket/a.png?signature=1",
                    "annotation_id": 1,
                    "label": [
                        {"points": percentages(freehand(own)), "polygonlabels": [level]}
                        for level, own in zip(LEVELS, BODIES, strict=True)
                    ],
                }
            ]
        ),
    ),
    "label studio's csv": (
        "project.csv",
        'id,img,kp\n1,/data/upload/1/0f3a91bc-a.png,"' + json.dumps(REGIONS).replace('"', '""') + '"\n',
    ),
    "deeplabcut": (
        "CollectedData_me.csv",
        rows(
            [
                ["scorer", "", "", *["me"] * 24],
                ["bodyparts", "", "", *(title[:-2] for title in WIDE)],
                ["coords", "", "", *"xy" * 12],
                ["labeled-data", "clip", "a.png", *POINTS.ravel()],
                ["labeled-data", "clip", "unlabelled.png", *[""] * 24],
            ]
        ),
    ),
    "deeplabcut with individuals": (
        "CollectedData_me.csv",
        rows(
            [
                ["scorer", *["me"] * 24],
                ["individuals", *np.repeat(LEVELS, 8)],
                ["bodyparts", *np.tile(np.repeat(ENGLISH, 2), 3)],
                ["coords", *"xy" * 12],
                ["labeled-data\\clip\\a.png", *POINTS.ravel()],
            ]
        ),
    ),
    "labelme with a finding in a label": (
        "a.json",
        labelme(
            [
                *(
                    shape(f"{level} central fracture", own, "points")
                    for level, own in zip(LEVELS, BODIES, strict=True)
                ),
                {"label": "begun", "shape_type": "point"},
            ]
        ),
    ),
    "coco without visibility": (
        "a.json",
        coco([(0, POINTS)], [("spine", [])], keypoints=json.dumps(POINTS.ravel().tolist())),
    ),
    "yolo as numpy writes it": (
        "a.txt",
        "".join(f"0.0{own[1:]}" for own in yolo_pose(False).splitlines(True)),
    ),
    "pts in another order": (
        "a.pts",
        "n_points: 12\n{\n" + rows(BODIES[::-1, [1, 0, 2, 3]].reshape(-1, 2), " ") + "}",
    ),
}


def save(folder, name, content, image="a.png", seed=0):
    """An annotation file and its image."""
    save_png(folder / image, picture(HEIGHT, WIDTH, seed))
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder
