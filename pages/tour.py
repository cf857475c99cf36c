import streamlit as st

from retaug.ui import navigation

navigation.prepare()

from retaug.data.sets.samples import PHOTOS
from retaug.ui import query_params, show, tour

step = query_params.integer("step", 1, len(tour.STEPS) + 1, 1)
if step > len(tour.STEPS):
    navigation.enter("Now your own photo", ":gray[The end of the tour.]")
    tour.ending()
    tour.turn_to(step - 1, "Back")
    st.stop()
title, text, draw = tour.STEPS[step - 1]
navigation.enter(title, f":gray[Step {step} of {len(tour.STEPS)}. Every view runs the real model.]")
with show.row("center", key="controls"):
    tour.turn_to(step - 1, "Back")
    tour.turn_to(step + 1, "Next", type="primary")
    st.container(key="step").markdown(text)
    photo = query_params.choice(
        st.selectbox,
        "Photo",
        "sample",
        list(PHOTOS),
        "photographer" if step > 3 else None,  # which the older models of those steps can describe
        drops=query_params.PER_ANSWER,
        format_func=str.capitalize,
        label_visibility="collapsed",
        width=160,
    )
with show.problems():
    draw(photo)
