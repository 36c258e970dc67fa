--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: alembic_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: calls; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.calls (
    id bigint NOT NULL,
    call_id text NOT NULL,
    started_at timestamp without time zone NOT NULL,
    received_at timestamp without time zone NOT NULL,
    label text NOT NULL,
    confidence double precision,
    duration_s double precision NOT NULL
);


--
-- Name: calls_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.calls_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: calls_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.calls_id_seq OWNED BY public.calls.id;


--
-- Name: clips; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.clips (
    ticket text NOT NULL,
    recording bigint NOT NULL,
    call_id text NOT NULL,
    leg text NOT NULL,
    label text NOT NULL,
    confidence double precision NOT NULL
);


--
-- Name: feedback; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.feedback (
    call_id text NOT NULL,
    slot text NOT NULL,
    received_at timestamp without time zone NOT NULL,
    labels json NOT NULL,
    rater text,
    leg text,
    rating integer,
    comment text,
    source text NOT NULL,
    saw_verdict boolean NOT NULL
);


--
-- Name: loose_objects; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.loose_objects (
    object text NOT NULL,
    delete_after timestamp without time zone NOT NULL
);


--
-- Name: models; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.models (
    id text NOT NULL,
    registered_at timestamp without time zone NOT NULL,
    checksums json NOT NULL,
    card text NOT NULL
);


--
-- Name: promotions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.promotions (
    id bigint NOT NULL,
    model text NOT NULL,
    promoted_at timestamp without time zone NOT NULL,
    undone_at timestamp without time zone
);


--
-- Name: promotions_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.promotions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: promotions_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.promotions_id_seq OWNED BY public.promotions.id;


--
-- Name: recordings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.recordings (
    id bigint NOT NULL,
    call bigint NOT NULL,
    received_at timestamp without time zone NOT NULL,
    legs json NOT NULL,
    sha256 text NOT NULL,
    object text,
    format text,
    sample_rate integer,
    verdict text NOT NULL
);


--
-- Name: recordings_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.recordings_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: recordings_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.recordings_id_seq OWNED BY public.recordings.id;


--
-- Name: runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.runs (
    id bigint NOT NULL,
    report text NOT NULL
);


--
-- Name: runs_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: runs_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;


--
-- Name: tags; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tags (
    call bigint NOT NULL,
    name text NOT NULL,
    value text NOT NULL,
    started_at timestamp without time zone NOT NULL,
    label text NOT NULL
);


--
-- Name: tallies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tallies (
    name text NOT NULL,
    value text NOT NULL,
    day date NOT NULL,
    label text NOT NULL,
    calls bigint NOT NULL
);


--
-- Name: calls id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.calls ALTER COLUMN id SET DEFAULT nextval('public.calls_id_seq'::regclass);


--
-- Name: promotions id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.promotions ALTER COLUMN id SET DEFAULT nextval('public.promotions_id_seq'::regclass);


--
-- Name: recordings id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.recordings ALTER COLUMN id SET DEFAULT nextval('public.recordings_id_seq'::regclass);


--
-- Name: runs id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);


--
-- Data for Name: alembic_version; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.alembic_version (version_num) FROM stdin;
0001
\.


--
-- Data for Name: calls; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.calls (id, call_id, started_at, received_at, label, confidence, duration_s) FROM stdin;
1	7f3a/1@pbx.example	2027-01-04 09:30:00	2027-01-08 14:14:40.074007	speech_distortion	0.9952	2.5
2	1736332450.10	2027-01-05 10:00:00	2027-01-08 14:14:40.110732	low_volume	1	2
4	=headerless	2027-01-05 11:00:00	2027-01-08 14:14:40.158029	no_impairment	1	2
5	verdict-only	2027-01-06 08:00:00	2027-01-08 14:14:40.177407	no_impairment	0.9999	2
6	one-way	2027-01-06 09:00:00	2027-01-08 14:14:40.201636	no_impairment	1	2
7	capture	2027-01-06 10:00:00	2027-01-08 14:14:40.237086	speech_distortion	0.9992	3
\.


--
-- Data for Name: clips; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.clips (ticket, recording, call_id, leg, label, confidence) FROM stdin;
943088cb3e877e4c6ee0ddd8975fe4b1	1	7f3a/1@pbx.example	agent	no_impairment	0.9995
bebe33b2de73a88c0374be5ec0380ba5	1	7f3a/1@pbx.example	customer	speech_distortion	0.9952
32c79a9ac69f77f12000005737f2e3c5	2	1736332450.10	in	background_noise	0.9984
136e5e6cfc389a24919ac093cb73f572	4	=headerless	0	no_impairment	1
c44b432f1a8a54dd65e382cfa1f8e62b	6	one-way	0	no_impairment	1
2150ddb07c6edfe71b7839f930f84e00	7	capture	0	speech_distortion	0.9992
0c479abe6c3f9c0636bb5c577445b5f0	7	capture	1	no_impairment	0.9999
\.


--
-- Data for Name: feedback; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.feedback (call_id, slot, received_at, labels, rater, leg, rating, comment, source, saw_verdict) FROM stdin;
7f3a/1@pbx.example	4de9aa7424871406b0c5386e59500c7b	2027-01-08 14:14:40.25227	["DistortedSpeech", "echo"]	agent-12	customer	2	robot voice, then\nsilence	survey	f
7f3a/1@pbx.example	ff76f893e013b2c5bb910ab18cc82b70	2027-01-08 14:14:40.257732	[]	\N	\N	5	\N	survey	f
1736332450.10	520b55b4e60e4731a6d6fb52fd47df2c	2027-01-08 14:14:40.262994	["noise"]	w1	in	\N	\N	crowd	f
=headerless	aca3b217794c3c09dce1054e109a6fc0	2027-01-08 14:14:40.268558	["clean"]	expert-1	\N	\N	\N	expert	t
not-received	6a5dd1c5af0b0cfba849da839d993386	2027-01-08 14:14:40.272878	["owa"]	\N	\N	\N	\N	survey	f
\.


--
-- Data for Name: loose_objects; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.loose_objects (object, delete_after) FROM stdin;
\.


--
-- Data for Name: models; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.models (id, registered_at, checksums, card) FROM stdin;
cnn2d-d79106	2027-01-08 14:14:40.981824	{"card.json": "4e3c87b539f6874412670c1a258650d0a0300864f9b686f73ea197251adf39de", "model.onnx": "d791064947f712fba62ae40c74755074933c674b6626c0522e8ca1dc45a81838", "weights.safetensors": "a82fedf1f309d43f66c2ca3b266da767fa017ff57f8f9df6cf314e0b98a5dc2f", "rehearsal.safetensors": "043cc4e749ef0f39983581e6c4498f239c25757bf5acf55ff0b5e8fc0fd396b4"}	{"format_version":1,"architecture":"cnn2d","settings":{"bands":16,"width":8,"hidden":[8],"waveform_cues":false},"labels":["background_noise","reverberation","speech_distortion","low_volume","no_impairment"],"context_steps":7,"clean_odds":1.0,"sha256":"d791064947f712fba62ae40c74755074933c674b6626c0522e8ca1dc45a81838","training_data":{"clips":{"train":160,"validation":20,"test":20},"votes":200,"method":"nlnn","schedule":{"epochs":6,"batch_size":16,"learning_rate":0.003,"weight_decay":0.05,"patience":5,"seed":0},"parent":null},"metrics":{"validation":{"clips":20,"balanced_accuracy":0.4,"interval":[0.3126,0.5349],"calibration_error":0.5467,"classes":{"background_noise":{"clips":4,"recall":0.0,"precision":null},"reverberation":{"clips":4,"recall":1.0,"precision":0.25},"speech_distortion":{"clips":4,"recall":0.0,"precision":null},"low_volume":{"clips":4,"recall":1.0,"precision":1.0},"no_impairment":{"clips":4,"recall":0.0,"precision":null}},"confusion":[[0,4,0,0,0,0],[0,4,0,0,0,0],[0,4,0,0,0,0],[0,0,0,4,0,0],[0,4,0,0,0,0]]},"test":{"clips":20,"balanced_accuracy":0.4,"interval":[0.3126,0.5349],"calibration_error":0.4346,"classes":{"background_noise":{"clips":4,"recall":0.0,"precision":null},"reverberation":{"clips":4,"recall":1.0,"precision":0.25},"speech_distortion":{"clips":4,"recall":0.0,"precision":null},"low_volume":{"clips":4,"recall":1.0,"precision":1.0},"no_impairment":{"clips":4,"recall":0.0,"precision":null}},"confusion":[[0,4,0,0,0,0],[0,4,0,0,0,0],[0,4,0,0,0,0],[0,0,0,4,0,0],[0,4,0,0,0,0]]}},"noise_matrix":[[0.2580795884132385,0.062292542308568954,0.1861215978860855,0.30598241090774536,0.18752381205558777],[0.12108222395181656,0.4437348544597626,0.2143361121416092,0.000457825226476416,0.2203889787197113],[0.01157025434076786,0.010513964109122753,0.9579616785049438,0.011728949844837189,0.008225143887102604],[0.014093178324401379,0.026528814807534218,0.07614675164222717,0.8712509274482727,0.011980350129306316],[0.009328385815024376,0.008630143478512764,0.010002166032791138,0.008220883086323738,0.9638184905052185]],"source_noise_matrices":null,"limits":[]}
\.


--
-- Data for Name: promotions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.promotions (id, model, promoted_at, undone_at) FROM stdin;
1	cnn2d-d79106	2027-01-08 14:14:40.996489	\N
\.


--
-- Data for Name: recordings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.recordings (id, call, received_at, legs, sha256, object, format, sample_rate, verdict) FROM stdin;
1	1	2027-01-08 14:14:40.073788	["agent", "customer"]	9283793689f8665060fe62b3835af5feabb8f50914c14ab1a45026cf461613f7	audio/6e/6e84f8496ae645e3be25cea99f1353c4	\N	\N	{"status":"ok","label":"speech_distortion","confidence":0.9952,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.9952,"low_volume":0.0,"no_impairment":0.0048},"duration_s":2.5,"model":"cnn2d-ed3a6e","one_way_audio":false,"notes":[],"channels":[{"status":"ok","label":"no_impairment","confidence":0.9995,"probabilities":{"background_noise":0.0004,"reverberation":0.0,"speech_distortion":0.0001,"low_volume":0.0,"no_impairment":0.9995},"channel":0,"impairments":{"background_noise":0.0004,"reverberation":0.0,"speech_distortion":0.0001,"low_volume":0.0},"speech_s":2.4,"speech_level_dbfs":-24.0,"snr_db":40.1,"segments":[{"start_s":0.0,"end_s":2.4,"label":"no_impairment","confidence":0.9913}],"rtp":null},{"status":"ok","label":"speech_distortion","confidence":0.9952,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.9952,"low_volume":0.0,"no_impairment":0.0048},"channel":1,"impairments":{"background_noise":0.0004,"reverberation":0.0,"speech_distortion":0.9952,"low_volume":0.0},"speech_s":2.4,"speech_level_dbfs":-24.6,"snr_db":42.8,"segments":[{"start_s":0.0,"end_s":2.4,"label":"speech_distortion","confidence":0.9949}],"rtp":null}]}
2	2	2027-01-08 14:14:40.110538	["in"]	83fd18b4706899a5228cc3bfaba3886e55e4ad541537e5ce6a1c503d9a63597c	audio/a3/a3e723d148554e12beb24f604722204f	\N	\N	{"status":"ok","label":"background_noise","confidence":0.9984,"probabilities":{"background_noise":0.9984,"reverberation":0.0,"speech_distortion":0.0,"low_volume":0.0,"no_impairment":0.0016},"duration_s":2.0,"model":"cnn2d-ed3a6e","one_way_audio":false,"notes":[],"channels":[{"status":"ok","label":"background_noise","confidence":0.9984,"probabilities":{"background_noise":0.9984,"reverberation":0.0,"speech_distortion":0.0,"low_volume":0.0,"no_impairment":0.0016},"channel":0,"impairments":{"background_noise":0.9984,"reverberation":0.0,"speech_distortion":0.0189,"low_volume":0.0},"speech_s":2.0,"speech_level_dbfs":-23.9,"snr_db":13.3,"segments":[{"start_s":0.0,"end_s":2.0,"label":"background_noise","confidence":0.9981}],"rtp":null}]}
3	2	2027-01-08 14:14:40.131782	["out"]	68b21ffbc5cb5358dd3d49f81f2c21f732fa45f8f71f1ff9b9db8082dd11623e	\N	\N	\N	{"status":"ok","label":"low_volume","confidence":1.0,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0,"low_volume":1.0,"no_impairment":0.0},"duration_s":2.0,"model":"cnn2d-ed3a6e","one_way_audio":false,"notes":[],"channels":[{"status":"ok","label":"low_volume","confidence":1.0,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0,"low_volume":1.0,"no_impairment":0.0},"channel":0,"impairments":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0001,"low_volume":1.0},"speech_s":2.0,"speech_level_dbfs":-46.0,"snr_db":35.2,"segments":[{"start_s":0.0,"end_s":2.0,"label":"low_volume","confidence":1.0}],"rtp":null}]}
4	4	2027-01-08 14:14:40.15783	["0"]	1e7e7ba8e66fa205d2bf1e043b8f5e82386cd33e95067e55246bbcca1215513d	audio/00/007865144311456f8ec4cd104073768e	alaw	\N	{"status":"ok","label":"no_impairment","confidence":1.0,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0,"low_volume":0.0,"no_impairment":1.0},"duration_s":2.0,"model":"cnn2d-ed3a6e","one_way_audio":false,"notes":[],"channels":[{"status":"ok","label":"no_impairment","confidence":1.0,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0,"low_volume":0.0,"no_impairment":1.0},"channel":0,"impairments":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0,"low_volume":0.0},"speech_s":2.0,"speech_level_dbfs":-24.0,"snr_db":38.9,"segments":[{"start_s":0.0,"end_s":2.0,"label":"no_impairment","confidence":0.9999}],"rtp":null}]}
5	5	2027-01-08 14:14:40.17721	["0"]	74192e42c4e8fbfc44941eb20885ed7ee636208728c825f566cbd54f574bcbb0	\N	\N	\N	{"status":"ok","label":"no_impairment","confidence":0.9999,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0001,"low_volume":0.0,"no_impairment":0.9999},"duration_s":2.0,"model":"cnn2d-ed3a6e","one_way_audio":false,"notes":[],"channels":[{"status":"ok","label":"no_impairment","confidence":0.9999,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0001,"low_volume":0.0,"no_impairment":0.9999},"channel":0,"impairments":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0001,"low_volume":0.0},"speech_s":1.8,"speech_level_dbfs":-24.1,"snr_db":42.6,"segments":[{"start_s":0.0,"end_s":2.0,"label":"no_impairment","confidence":0.9998}],"rtp":null}]}
6	6	2027-01-08 14:14:40.201417	["0", "1"]	9eceddee3967e6df5ec0e3c1eeda42a1be8ecb98973979f196b136c94e407d4b	audio/b7/b721709bc67a43a585c7bba8d58ba902	\N	\N	{"status":"ok","label":"no_impairment","confidence":1.0,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0,"low_volume":0.0,"no_impairment":1.0},"duration_s":2.0,"model":"cnn2d-ed3a6e","one_way_audio":true,"notes":[],"channels":[{"status":"ok","label":"no_impairment","confidence":1.0,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0,"low_volume":0.0,"no_impairment":1.0},"channel":0,"impairments":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0,"low_volume":0.0},"speech_s":2.0,"speech_level_dbfs":-24.0,"snr_db":41.0,"segments":[{"start_s":0.0,"end_s":2.0,"label":"no_impairment","confidence":0.9999}],"rtp":null},{"status":"no_speech","label":null,"confidence":null,"probabilities":null,"channel":1,"impairments":null,"speech_s":0.0,"speech_level_dbfs":null,"snr_db":null,"segments":[],"rtp":null}]}
7	7	2027-01-08 14:14:40.23689	["0", "1"]	bf179960578082b854ac741819475d0d78630c210a86c05f43cead73c1c3e32b	audio/61/61552eeebe2a42eaa5351af347600fb1	\N	\N	{"status":"ok","label":"speech_distortion","confidence":0.9992,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.9992,"low_volume":0.0,"no_impairment":0.0008},"duration_s":3.0,"model":"cnn2d-ed3a6e","one_way_audio":false,"notes":[],"channels":[{"status":"ok","label":"speech_distortion","confidence":0.9992,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.9992,"low_volume":0.0,"no_impairment":0.0008},"channel":0,"impairments":{"background_noise":0.0006,"reverberation":0.0,"speech_distortion":0.9992,"low_volume":0.0},"speech_s":3.0,"speech_level_dbfs":-24.4,"snr_db":60.0,"segments":[{"start_s":0.0,"end_s":3.0,"label":"speech_distortion","confidence":0.9987}],"rtp":{"ssrc":7,"source":"192.0.2.1:4000","destination":"192.0.2.2:5000","call":0,"call_id":"sip-1","codec":"PCMU","start_s":0.0,"duration_s":3.0,"packets":120,"lost":30,"longest_burst":8,"duplicates":0,"late":0,"jitter_ms":0.0,"max_jitter_ms":0.0,"distortion_origin":"network"}},{"status":"ok","label":"no_impairment","confidence":0.9999,"probabilities":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0001,"low_volume":0.0,"no_impairment":0.9999},"channel":1,"impairments":{"background_noise":0.0,"reverberation":0.0,"speech_distortion":0.0001,"low_volume":0.0},"speech_s":3.0,"speech_level_dbfs":-24.1,"snr_db":41.9,"segments":[{"start_s":0.0,"end_s":3.0,"label":"no_impairment","confidence":0.9998}],"rtp":{"ssrc":8,"source":"192.0.2.2:5000","destination":"192.0.2.1:4000","call":0,"call_id":"sip-1","codec":"PCMU","start_s":0.0,"duration_s":3.0,"packets":150,"lost":0,"longest_burst":0,"duplicates":0,"late":0,"jitter_ms":0.0,"max_jitter_ms":0.0,"distortion_origin":null}}]}
\.


--
-- Data for Name: runs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.runs (id, report) FROM stdin;
1	{"started_at":"2027-01-07T03:00:00Z","finished_at":"2027-01-07T03:00:00Z","promoted":true,"reason":"it explains 50 held-out calls better","parent":"cnn2d","challenger":"cnn2d-d79106","data":{"answers":5},"noise_matrices":{},"raters":[{"rater":"agent-12","source":"survey","answers":1,"reliability":0.9},{"rater":"deleted-rater","source":"survey","answers":1,"reliability":0.5}],"scores":{}}
\.


--
-- Data for Name: tags; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.tags (call, name, value, started_at, label) FROM stdin;
1	site	Zürich	2027-01-04 09:30:00	speech_distortion
1	carrier	Acme	2027-01-04 09:30:00	speech_distortion
2	carrier	Bolt	2027-01-05 10:00:00	low_volume
\.


--
-- Data for Name: tallies; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.tallies (name, value, day, label, calls) FROM stdin;
		2027-01-04	speech_distortion	1
carrier	Acme	2027-01-04	speech_distortion	1
site	Zürich	2027-01-04	speech_distortion	1
		2027-01-05	low_volume	1
carrier	Bolt	2027-01-05	low_volume	1
		2027-01-05	no_impairment	1
		2027-01-06	no_impairment	2
		2027-01-06	speech_distortion	1
\.


--
-- Name: calls_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.calls_id_seq', 7, true);


--
-- Name: promotions_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.promotions_id_seq', 1, true);


--
-- Name: recordings_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.recordings_id_seq', 7, true);


--
-- Name: runs_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.runs_id_seq', 1, true);


--
-- Name: alembic_version alembic_version_pkc; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);


--
-- Name: calls calls_call_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.calls
    ADD CONSTRAINT calls_call_id_key UNIQUE (call_id);


--
-- Name: calls calls_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (id);


--
-- Name: clips clips_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.clips
    ADD CONSTRAINT clips_pkey PRIMARY KEY (ticket);


--
-- Name: feedback feedback_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.feedback
    ADD CONSTRAINT feedback_pkey PRIMARY KEY (call_id, slot);


--
-- Name: loose_objects loose_objects_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.loose_objects
    ADD CONSTRAINT loose_objects_pkey PRIMARY KEY (object);


--
-- Name: models models_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.models
    ADD CONSTRAINT models_pkey PRIMARY KEY (id);


--
-- Name: promotions promotions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.promotions
    ADD CONSTRAINT promotions_pkey PRIMARY KEY (id);


--
-- Name: recordings recordings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.recordings
    ADD CONSTRAINT recordings_pkey PRIMARY KEY (id);


--
-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);


--
-- Name: tags tags_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tags
    ADD CONSTRAINT tags_pkey PRIMARY KEY (call, name);


--
-- Name: tallies tallies_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (name, value, day, label);


--
-- Name: calls_by_label; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX calls_by_label ON public.calls USING btree (label, started_at, id);


--
-- Name: calls_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX calls_by_time ON public.calls USING btree (started_at, id);


--
-- Name: ix_calls_received_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_calls_received_at ON public.calls USING btree (received_at);


--
-- Name: ix_clips_call_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_clips_call_id ON public.clips USING btree (call_id);


--
-- Name: ix_clips_confidence; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_clips_confidence ON public.clips USING btree (confidence);


--
-- Name: ix_clips_recording; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_clips_recording ON public.clips USING btree (recording);


--
-- Name: ix_feedback_received_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_feedback_received_at ON public.feedback USING btree (received_at);


--
-- Name: ix_recordings_call; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_recordings_call ON public.recordings USING btree (call);


--
-- Name: ix_recordings_received_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_recordings_received_at ON public.recordings USING btree (received_at);


--
-- Name: tags_by_label; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tags_by_label ON public.tags USING btree (name, value, label, started_at, call);


--
-- Name: tags_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tags_by_time ON public.tags USING btree (name, value, started_at, call);


--
-- Name: clips clips_recording_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.clips
    ADD CONSTRAINT clips_recording_fkey FOREIGN KEY (recording) REFERENCES public.recordings(id) ON DELETE CASCADE;


--
-- Name: recordings recordings_call_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.recordings
    ADD CONSTRAINT recordings_call_fkey FOREIGN KEY (call) REFERENCES public.calls(id) ON DELETE CASCADE;


--
-- Name: tags tags_call_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tags
    ADD CONSTRAINT tags_call_fkey FOREIGN KEY (call) REFERENCES public.calls(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--


